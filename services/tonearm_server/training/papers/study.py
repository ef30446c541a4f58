"""What one run of the papers works on, and how hard."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import TypeVar

from tonearm_server.training.papers.cache import Arrays, Cache, digest, fingerprint
from tonearm_server.training.papers.songs import Song
from tonearm_server.training.papers.splits import Protocol

Progress = Callable[[str, int, str], AbstractContextManager[Callable[[], object]]]
Step = TypeVar("Step")

_MIN_KNOWN_ARTIST_SHARE = 0.8
_QUICK_SEED_COUNT = 2


@dataclass(frozen=True)
class Study:
    songs: Sequence[Song]
    cache: Cache
    seed_count: int | None = None  # by default, as many as each part can afford
    quick: bool = False  # small models and sweeps, to try the command
    progress: Progress = lambda label, total, unit: nullcontext(lambda: None)

    @property
    def knows_artists(self) -> bool:
        known_count = sum(bool(song.artist) for song in self.songs)
        return known_count >= _MIN_KNOWN_ARTIST_SHARE * len(self.songs)

    def protocols(self, *leaky: Protocol) -> list[Protocol]:
        return [*leaky, Protocol.ARTISTS] if self.knows_artists else list(leaky)

    def seeds(self, usual_count: int) -> range:
        return range(self.seed_count or (_QUICK_SEED_COUNT if self.quick else usual_count))

    def _tracked(self, label: str, steps: Sequence[Step], unit: str) -> Iterator[Step]:
        with self.progress(label, len(steps), unit) as advance:
            for step in steps:
                yield step
                advance()

    def each_song(self, label: str) -> Iterator[Song]:
        return self._tracked(label, self.songs, "clips")

    def trials(
        self,
        kind: str,
        settings: object,
        protocols: Iterable[Protocol],
        seeds: range,
        run: Callable[[Protocol, int], Arrays],
    ) -> dict[Protocol, list[Arrays]]:
        """Run once for each protocol and seed, or recall what that gave."""
        found: dict[Protocol, list[Arrays]] = {protocol: [] for protocol in protocols}
        for seed, protocol in self._tracked(kind, list(product(seeds, found)), "splits"):
            key = [self._identity, settings, protocol.name, seed]
            found[protocol].append(self.cache.get(kind, key, partial(run, protocol, seed)))
        return found

    @cached_property
    def _identity(self) -> str:
        return digest([[fingerprint(song.path), song.genre, song.artist] for song in self.songs])
