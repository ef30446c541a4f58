"""The options of searches and listings, and the messages that they become."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from tonearm.errors import InvalidRequestError
from tonearm.results import Ranking
from tonearm.sources import Audio
from tonearm.v1 import recommend_pb2, track_pb2

# A `str` is always a track id. A `pathlib.Path`, bytes or a file is audio, and is not stored.
Seed = Audio | track_pb2.Analysis
Names = str | Iterable[str]


class Filters(TypedDict, total=False):
    """A track must meet them all. Letter case does not matter."""

    genres: Names  # any of them
    tags: Names  # all of them, among the track's five strongest
    artists: Names  # any of them
    labels: Mapping[str, str]  # all of them
    exclude_ids: Names
    exclude_artists: Names


class SearchOptions(Filters, total=False):
    avoid: Seed | Sequence[Seed]  # tracks to steer away from
    max_per_artist: int | None  # 0 for no limit; by default 3, unless that leaves the list short
    allow_copies: bool  # of a seed, or of another match
    ranking: Ranking


def one_or_many(given: Any) -> list[Any]:
    is_one = isinstance(given, str | bytes | bytearray | memoryview) or hasattr(given, "read")
    return [given] if is_one or not isinstance(given, Iterable) else list(given)


def filter_message(filters: Mapping[str, Any]) -> recommend_pb2.Filter:
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}. See the docs for the names.")
    fields: dict[str, Any] = {name: given for name, given in filters.items() if given is not None}
    labels = {key: str(value) for key, value in fields.pop("labels", {}).items()}
    return recommend_pb2.Filter(
        labels=labels, **{name: one_or_many(fields[name]) for name in fields}
    )


def search_message(
    count: int,
    *,
    max_per_artist: int | None = None,
    allow_copies: bool = False,
    ranking: Ranking = "blend",
    **filters: Any,
) -> recommend_pb2.Search:
    if count < 1:
        raise InvalidRequestError("INVALID_REQUEST", "Ask for a count of at least 1.")
    return recommend_pb2.Search(
        count=count,
        ranking=recommend_pb2.Ranking.Value(f"RANKING_{ranking.upper()}"),
        filter=filter_message(filters),
        max_per_artist=max_per_artist,
        allow_copies=allow_copies,
    )


def joined(pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
    """Return the groups that chains of pairs make, each sorted, in the order of their firsts."""
    groups: dict[str, list[str]] = {}
    for pair in pairs:
        smaller, larger = sorted((groups.setdefault(one, [one]) for one in pair), key=len)
        if smaller is not larger:
            larger += smaller
            groups.update(dict.fromkeys(smaller, larger))
    return sorted(map(sorted, {id(group): group for group in groups.values()}.values()))
