"""The protocols: what is kept together when the data is split."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from tonearm_server.faults import SetupError
from tonearm_server.names import artist_groups
from tonearm_server.training.papers.songs import Song

Indices = NDArray[np.intp]


class Protocol(Enum):
    PIECES = "pieces at random (leaky)"  # one song stands on both sides
    SONGS = "songs at random (leaky)"  # one artist does
    ARTISTS = "artists apart"


@dataclass(frozen=True)
class Items:
    """Songs, or pieces of them. Each array holds one number an item."""

    genre_names: tuple[str, ...]
    genres: Indices
    songs: Indices
    artists: Indices

    @classmethod
    def of(cls, songs: Sequence[Song], piece_counts: int | Sequence[int] = 1) -> "Items":
        names, genres = np.unique([song.genre for song in songs], return_inverse=True)
        credits_ = artist_groups((song.artist for song in songs), unknown_last=True)
        artists = np.unique(credits_, return_inverse=True)[1]
        owners = np.repeat(np.arange(len(songs)), piece_counts)
        return cls(tuple(names.tolist()), genres[owners], owners, artists[owners])

    def groups(self, protocol: Protocol) -> Indices:
        return {
            Protocol.PIECES: np.arange(len(self.songs)),
            Protocol.SONGS: self.songs,
            Protocol.ARTISTS: self.artists,
        }[protocol]


def split(
    items: Items, protocol: Protocol, held_out_shares: Sequence[float], seed: int
) -> list[Indices]:
    """Return the training items, then those of each held-out part. Every part has every genre.

    scikit-learn's `StratifiedGroupKFold` places groups in order of size, so that its seeds give
    much the same split, and a fold may lack a genre.
    """
    random = np.random.default_rng(seed)
    groups = items.groups(protocol)
    counts = np.zeros((groups.max() + 1, len(items.genre_names)), int)
    np.add.at(counts, (groups, items.genres), 1)
    parts = np.zeros(len(counts), int)
    for genre, name in enumerate(items.genre_names):
        waiting = random.permutation(np.flatnonzero(counts.argmax(axis=1) == genre))
        if len(waiting) <= len(held_out_shares):
            raise SetupError(
                f"Splitting needs {len(held_out_shares) + 1} {protocol.name.lower()} in each "
                f"genre, and {name} has {len(waiting)}. Add more of GTZAN."
            )
        for part, share in enumerate(held_out_shares, 1):
            spare_count = len(waiting) - (len(held_out_shares) - part) - 1
            sizes = counts[waiting[:spare_count], genre].cumsum()
            taken_count = 1 + np.abs(sizes - share * counts[:, genre].sum()).argmin()
            parts[waiting[:taken_count]] = part
            waiting = waiting[taken_count:]
    return [np.flatnonzero(parts[groups] == part) for part in range(len(held_out_shares) + 1)]
