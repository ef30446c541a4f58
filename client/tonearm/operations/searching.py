"""Operations that find tracks by their sound."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack

from tonearm import results
from tonearm.operations.reading import Reading
from tonearm.results import Match, Track
from tonearm.searches import SearchOptions, Seed, joined, one_or_many, search_message
from tonearm.transport import Rpc
from tonearm.v1 import recommend_pb2, track_pb2


class Searching(Reading):
    async def similar(
        self,
        seeds: Seed | Sequence[Seed],
        *,
        count: int = 10,
        timeout: float | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Match]:
        """Return the tracks that sound most like one seed or a list of them, nearest first.

        A `str` is always a track id. A `pathlib.Path`, bytes or a file is audio, and is not stored.
        """
        search = await self._search(count, options, timeout)
        given = one_or_many(seeds)
        if len(given) == 1 and not isinstance(given[0], str | track_pb2.Analysis):
            rpc = Rpc("Recommend", "SimilarToAudio", recommend_pb2.SimilarResponse)
            first = recommend_pb2.SimilarToAudioRequest(search=search)
            reply = await self._call_with_audio(rpc, first, given[0], timeout)
        else:
            search.seeds.extend(await self._seeds(given, timeout))
            rpc = Rpc("Recommend", "Similar", recommend_pb2.SimilarResponse)
            reply = await self._call(
                rpc, lambda: recommend_pb2.SimilarRequest(search=search), timeout
            )
        return [results.read_match(match) for match in reply.matches]

    async def playlist(
        self,
        start: Seed,
        end: Seed,
        *,
        count: int = 12,
        timeout: float | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Match]:
        """Return tracks that lead from one seed to another in small steps.

        Those of the two that are in the catalogue open and close the list.
        """
        search = await self._search(count, options, timeout)
        first, last = await self._seeds([start, end], timeout)
        request = recommend_pb2.PlaylistRequest(start=first, end=last, search=search)
        rpc = Rpc("Recommend", "Playlist", recommend_pb2.SimilarResponse)
        reply = await self._call(rpc, lambda: request, timeout)
        return [results.read_match(match) for match in reply.matches]

    async def duplicates(self) -> list[list[Track]]:
        """Return the groups of tracks that are one recording, in any format or album."""
        request = recommend_pb2.ListCopiesRequest(min_position=self._position)
        rpc = Rpc("Recommend", "ListCopies", recommend_pb2.ListCopiesResponse)
        pages = self._pages(rpc, request, None)
        groups = joined([(one.track_id, one.copy_id) async for page in pages for one in page.pairs])
        tracks = await self.get_tracks(track_id for group in groups for track_id in group)
        present = ([tracks[one] for one in group if one in tracks] for group in groups)
        return [group for group in present if len(group) > 1]

    async def _search(
        self, count: int, options: SearchOptions, timeout: float | None
    ) -> recommend_pb2.Search:
        others: dict[str, Any] = dict(options)
        avoided = [] if (given := others.pop("avoid", None)) is None else one_or_many(given)
        search = search_message(count, **others)
        search.avoid.extend(await self._seeds(avoided, timeout))
        search.min_position = self._position
        return search

    async def _seeds(
        self, seeds: Iterable[Seed], timeout: float | None
    ) -> list[recommend_pb2.Seed]:
        messages = []
        for seed in seeds:
            if isinstance(seed, str):
                messages.append(recommend_pb2.Seed(track_id=seed))
            elif isinstance(seed, track_pb2.Analysis):
                messages.append(recommend_pb2.Seed(analysis=seed))
            else:
                messages.append(
                    recommend_pb2.Seed(analysis=await self.analyse(seed, timeout=timeout))
                )
        return messages
