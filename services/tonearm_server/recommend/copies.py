"""Tells whether two tracks are one recording, in another format or on another album."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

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


def copies_between(
    ranker: Ranker, entries: Sequence[Entry], rows: Rows, others: Sequence[Entry], other_rows: Rows
) -> NDArray[np.bool_]:
    """Return shape (entries, others)."""
    allowed_gaps = _allowed_gaps(_evidence(entries)[:, None], _evidence(others))
    return _gaps(ranker, rows[:, None], other_rows) < allowed_gaps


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
    owners = [entries[slots[own]] for own in np.nonzero(is_close)[0].tolist()]
    others = [entries[slot] for slot in proposals[is_close].tolist()]
    are_copies = gaps[is_close] < _allowed_gaps(_evidence(owners), _evidence(others))
    for owner, other in compress(zip(owners, others, strict=True), are_copies):
        yield owner.track_id, other.track_id


def _gaps(ranker: Ranker, rows: Rows, others: Rows) -> Array:
    pair = rows.astype(np.float64), others.astype(np.float64)  # replicas must draw the line alike
    return ranker.timbre(*pair) + ranker.style(*pair)


def _evidence(entries: Sequence[Entry]) -> Array:
    """A hash of each track's name, and its length. NaN, which equals nothing, if of no use."""
    names = [
        hash((one.artist, one.title)) if one.artist and one.title else np.nan for one in entries
    ]
    lengths = [one.seconds if one.seconds > _MAX_PREVIEW_SECONDS else np.nan for one in entries]
    return np.array([names, lengths], np.float64).T


def _allowed_gaps(evidence: Array, others: Array) -> Array:
    is_same_length = np.abs(evidence[..., 1] - others[..., 1]) < _SAME_LENGTH_SECONDS
    by_length = np.where(is_same_length, _SAME_LENGTH_GAP, _GAP)
    return np.where(evidence[..., 0] == others[..., 0], _SAME_NAME_GAP, by_length)
