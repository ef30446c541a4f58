"""Filters. A track is filed under terms, such as its genre, and a filter is a mask of slots."""

import json
import sqlite3
from collections.abc import Iterable, Set
from functools import lru_cache

import numpy as np

from tonearm.v1.recommend_pb2 import Filter
from tonearm.v1.track_pb2 import Classification, Track
from tonearm_server.names import folded, genre_key
from tonearm_server.recommend.index import Index, Mask

SCHEMA = "CREATE TABLE terms (term TEXT, slot INTEGER, PRIMARY KEY (term, slot)) WITHOUT ROWID"

_STALE = "stale"
_TAG_COUNT = 5
_BROAD_COUNT = 1000  # a term of more tracks is worth keeping as a mask
_MAX_MASKS = 128


def strongest_tags(classification: Classification) -> list[str]:
    if not classification.genre:  # the tags of speech or noise mean nothing
        return []
    tags = classification.tags
    return sorted(sorted(tags), key=tags.__getitem__, reverse=True)[:_TAG_COUNT]


def terms_of(track: Track) -> set[str]:
    terms = {_genre(track.classification.genre), *map(_tag, strongest_tags(track.classification))}
    terms.update(_label(*pair) for pair in track.metadata.labels.items())
    terms.add(_artist(track.metadata.artist))
    return terms | {_STALE} if track.stale else terms


class Terms:
    def __init__(self, connection: sqlite3.Connection, index: Index) -> None:
        self._connection = connection
        self._index = index
        self._masks: dict[str, Mask] = {}  # the least recently used first

    def refile(self, slot: int, former: Set[str], present: Set[str]) -> None:
        for statement, terms, is_filed in (
            ("DELETE FROM terms WHERE term = ? AND slot = ?", former - present, False),
            ("INSERT INTO terms VALUES (?, ?)", present - former, True),
        ):
            self._connection.executemany(statement, [(term, slot) for term in terms])
            for term in terms & self._masks.keys():
                self._cached(term)[slot] = is_filed

    def forget_masks(self) -> None:
        self._masks.clear()

    def passing(self, wanted: Filter) -> Mask:
        """A new mask, which takes no account of `exclude_ids`."""
        allowed = self._index.is_used.copy()
        for choices in (
            [*map(_genre, wanted.genres)],
            [*map(_artist, wanted.artists)],
            *([_tag(tag)] for tag in wanted.tags),
            *([_label(*pair)] for pair in wanted.labels.items()),
        ):
            if choices:
                allowed &= self._any_of(choices)
        if wanted.exclude_artists:
            allowed &= ~self.by_artists(wanted.exclude_artists)
        return allowed

    def by_artists(self, artists: Iterable[str]) -> Mask:
        return self._any_of(map(_artist, artists))

    def stale(self) -> Mask | None:
        query = "SELECT 1 FROM terms WHERE term = ? LIMIT 1"
        has_any = self._connection.execute(query, (_STALE,)).fetchone()
        return self._any_of([_STALE]) if has_any else None

    def _any_of(self, terms: Iterable[str]) -> Mask:
        union = np.zeros_like(self._index.is_used)
        for term in terms:
            if term in self._masks:
                union |= self._cached(term)
                continue
            query = "SELECT json_group_array(slot) FROM terms WHERE term = ?"
            (listed,) = self._connection.execute(query, (term,)).fetchone()
            slots = np.array(json.loads(listed), np.int64)
            union[slots] = True
            if len(slots) > _BROAD_COUNT:
                if len(self._masks) == _MAX_MASKS:
                    del self._masks[next(iter(self._masks))]
                self._masks[term] = np.zeros_like(union)
                self._masks[term][slots] = True
        return union

    def _cached(self, term: str) -> Mask:
        mask = self._masks.pop(term)
        missing_count = len(self._index.is_used) - len(mask)
        self._masks[term] = np.pad(mask, (0, missing_count)) if missing_count else mask
        return self._masks[term]


@lru_cache
def _genre(genre: str) -> str:
    return f"genre {genre_key(genre)}"


@lru_cache
def _tag(tag: str) -> str:
    return f"tag {genre_key(tag)}"


def _artist(artist: str) -> str:
    return f"artist {folded(artist)}"


def _label(key: str, value: str) -> str:
    return f"label {folded(key)}\t{folded(value)}"  # neither can hold a tab once folded
