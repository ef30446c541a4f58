"""The page of `tonearm map`.

The catalogue travels as gzipped JSON in base64, so none of its text can be read as markup.
"""

import base64
import gzip
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from plotly.offline import get_plotlyjs

from tonearm import Track
from tonearm_server.gaussian.gaussians import Array
from tonearm_server.pictures.layouts import neighbour_layout, principal_components
from tonearm_server.pictures.pages import TEMPLATES, playable_url, render_page
from tonearm_server.recommend.neighbours import neighbour_table
from tonearm_server.recommend.ranking import Ranker, Rows, similarity

NEIGHBOUR_COUNT = 10

_PLACING_COUNT = 25  # more than an album, so that the layout sees beyond a track's own
_GRID_STEPS = 100_000  # across a layout, which is finer than any useful zoom
_SCRIPTS = ("catalogue.js", "markers.js", "thinning.js", "overlay.js", "chart.js", "map.js")


@dataclass(frozen=True, slots=True)
class MapTrack:
    """The fields that the page shows, without the 60 probabilities that a `Track` holds."""

    track_id: str
    title: str
    artist: str
    album: str
    genre: str | None  # None for not music
    confidence_percent: int | None  # None for the user's own correction, and for not music
    is_unsure: bool
    is_stale: bool

    @classmethod
    def of(cls, track: Track) -> "MapTrack":
        names = (track.track_id, track.title, track.artist, track.album)
        percent = round(100 * track.confidence) if track.genre and not track.corrected else None
        return cls(*names, track.genre, percent, track.verdict == "unsure", track.stale)


def map_page(
    tracks: Sequence[MapTrack], ranker: Ranker, rows: Rows, packed_timbres: Array
) -> bytes:
    """`rows` are the ranker's, and like `packed_timbres` have one row for each track."""
    neighbours, scores = neighbour_table(ranker, rows, _PLACING_COUNT)
    components = principal_components(packed_timbres)
    genres = [genre for genre, _ in Counter(track.genre for track in tracks).most_common()]
    numbers = {genre: number for number, genre in enumerate(genres)}
    catalogue = {
        "genres": genres,
        "tracks": [_record(track, numbers[track.genre]) for track in tracks],
        "layouts": {
            "neighbours": _on_grid(neighbour_layout(ranker, rows, neighbours, components)),
            "components": _on_grid(components),
        },
        "neighbours": neighbours[:, :NEIGHBOUR_COUNT].tolist(),
        "similarities": np.rint(100 * similarity(scores[:, :NEIGHBOUR_COUNT])).astype(int).tolist(),
    }
    packed = gzip.compress(json.dumps(catalogue, separators=(",", ":")).encode(), 6, mtime=0)
    own_script = "\n".join((TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
    scripts = [get_plotlyjs(), own_script]
    return render_page(
        "map.html",
        {
            "track_count": len(tracks),
            "stale_count": sum(track.is_stale for track in tracks),
            "catalogue": base64.b64encode(packed).decode(),
            "scripts": scripts,
            "script_digests": [
                base64.b64encode(hashlib.sha256(one.encode()).digest()).decode() for one in scripts
            ],
        },
    )


def _record(track: MapTrack, genre_number: int) -> list[object]:
    """In the order that catalogue.js reads."""
    names = [track.track_id, playable_url(track.track_id), track.title, track.artist, track.album]
    answer = [genre_number, track.confidence_percent, int(track.is_unsure)]
    return [*names, *answer, int(track.is_stale)]


def _on_grid(points: Array) -> dict[str, list[int]]:
    if len(points):
        centred = points - (points.min(axis=0) + points.max(axis=0)) / 2
        points = centred * (_GRID_STEPS / (np.ptp(points, axis=0).max() or 1))
    x, y = np.rint(points).astype(int).T.tolist()
    return {"x": x, "y": y}
