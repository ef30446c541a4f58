"""Tells whether two tracks are one recording, in another format or on another album."""

from collections.abc import Iterator, Sequence

import numpy as np

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.recommend.catalogue import Catalogue
from tonearm_server.recommend.ranking import Ranker, Rows
from tonearm_server.recommend.slots import Entry

# How far apart copies may lie, in nats: by sound alone, and with other evidence.
_GAP = 1.6
_SAME_LENGTH_GAP = 3.0
_SAME_NAME_GAP = 6.0
_SAME_LENGTH_SECONDS = 0.25
_MAX_PREVIEW_SECONDS = 65.0  # previews are all cut to one length, so theirs says nothing

_CANDIDATE_COUNT = 9
_EFFORT = 0.1


def is_copy_of_any(
    ranker: Ranker, entry: Entry, row: Rows, others: Sequence[Entry], other_rows: Rows
) -> bool:
    gaps = _gaps(ranker, other_rows, row)
    close = np.flatnonzero(gaps < _SAME_NAME_GAP).tolist()
    return any(gaps[other] < _allowed_gap(entry, others[other]) for other in close)


def pairs_of_copies(catalogue: Catalogue, slots: Sequence[int]) -> Iterator[tuple[str, str]]:
    """Pair each slot's track with its nearest copies. Chains join up groups of any size."""
    from tonearm_server.recommend.neighbours import Proposer

    ranker, index = catalogue.ranker, catalogue.index
    rows = index.rows[slots]
    propose = Proposer(ranker, index.rows, index.is_used, catalogue.finder.shortlist)
    proposals = propose(ranker.sketches(rows), _CANDIDATE_COUNT, _EFFORT)
    gaps = _gaps(ranker, index.rows[proposals], rows[:, None])
    is_close = (gaps < _SAME_NAME_GAP) & (proposals >= 0) & (proposals != np.c_[slots])
    entries = catalogue.slots.entries({*slots, *proposals[is_close].tolist()})
    for own, rank in np.argwhere(is_close).tolist():
        entry, other = entries[slots[own]], entries[proposals[own, rank]]
        if gaps[own, rank] < _allowed_gap(entry, other):
            yield entry.track_id, other.track_id


def _gaps(ranker: Ranker, rows: Rows, others: Rows) -> Array:
    precise = others.astype(np.float64)  # so that replicas draw the line alike
    return ranker.timbre(rows, precise) + ranker.style(rows, precise)


def _allowed_gap(one: Entry, other: Entry) -> float:
    if one.artist and one.title and (one.artist, one.title) == (other.artist, other.title):
        return _SAME_NAME_GAP
    is_same_length = abs(one.seconds - other.seconds) < _SAME_LENGTH_SECONDS
    return _SAME_LENGTH_GAP if is_same_length and one.seconds > _MAX_PREVIEW_SECONDS else _GAP
