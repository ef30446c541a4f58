"""Checks on Recommend's requests."""

from collections.abc import Sequence, Sized

from tonearm.v1.recommend_pb2 import Filter, PlaylistRequest, Ranking, Search, Seed
from tonearm_server.faults import Fault, Reason
from tonearm_server.gaussian.stored import check_analysis

MAX_COUNT = 1000

_DEFAULT_COUNT = 10
_MAX_PLAYLIST_COUNT = 200
_MAX_SEED_COUNT = 100
_MAX_EXCLUDED_COUNT = 20_000


def check_length(name: str, items: Sized, limit: int = MAX_COUNT) -> None:
    if len(items) > limit:
        raise _invalid(f"There are over {limit:,} {name}. Send fewer.")


def check_filter(wanted: Filter) -> None:
    for field, values in wanted.ListFields():
        limit = _MAX_EXCLUDED_COUNT if field.name == "exclude_ids" else MAX_COUNT
        check_length(f"entries in the filter's {field.name}", values, limit)


def checked_search(search: Search, seeds: Sequence[Seed], max_count: int = MAX_COUNT) -> Search:
    """Return the search with its defaults filled in."""
    if search.count > max_count:
        raise _invalid(f"The count is over {max_count:,}. Ask for fewer.")
    if search.ranking not in Ranking.values():
        raise _invalid("This server does not know that ranking. Upgrade it.")
    check_filter(search.filter)
    check_length("seeds and tracks to avoid", every := [*seeds, *search.avoid], _MAX_SEED_COUNT)
    for seed in every:
        try:
            if seed.HasField("analysis"):
                check_analysis(seed.analysis)
        except ValueError as error:
            raise _invalid(f"A seed is not valid: {error}. Analyse the file again.") from error
    search.count = search.count or _DEFAULT_COUNT
    return search


def checked_playlist(request: PlaylistRequest) -> Search:
    start, end = ends = request.start, request.end
    if request.search.seeds or not all(one.WhichOneof("source") for one in ends):
        raise _invalid("A playlist has a start, an end and no other seeds. Give those two.")
    if start.track_id and start.track_id == end.track_id:
        raise _invalid("The playlist starts and ends on one track. Give two.")
    if request.search.count == 1:
        raise _invalid("A playlist has at least two tracks. Ask for more.")
    return checked_search(request.search, ends, _MAX_PLAYLIST_COUNT)


def _invalid(message: str) -> Fault:
    return Fault(Reason.INVALID_REQUEST, message)
