"""Tracks as an M3U playlist."""

import math
import os
from collections.abc import Iterable
from urllib.parse import quote

from tonearm.results import Track

HEADER = "#EXTM3U\n"


def m3u(tracks: Iterable[Track]) -> str:
    """Return a playlist, to be saved as UTF-8. Each track's id serves as its location."""
    return HEADER + "".join(map(m3u_entry, tracks))


def m3u_entry(track: Track) -> str:
    """No name can start a line of its own, and no id can pass for a directive."""
    name = " - ".join(filter(None, (track.artist, track.title))) or os.path.basename(track.track_id)
    name = "".join(character if character.isprintable() else " " for character in name)
    location = track.track_id
    if location.splitlines() != [location.strip()] or any(one < " " for one in location):
        location = ("file://" if location.startswith("/") else "") + quote(location)
    elif location.startswith("#"):
        location = f"./{location}"
    seconds = round(track.duration_seconds) if math.isfinite(track.duration_seconds) else -1
    return f"#EXTINF:{seconds},{name}\n{location}\n"
