"""Part of `make bench-quality`: the twin's recommendations beside the peers', on held-out clips."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from tests.benchmarks.copies import measure_copies
from tests.benchmarks.material import DATA, show
from tests.benchmarks.peers.process import peer
from tests.benchmarks.timing import heading
from tests.recommend.material import names, nearest, opened
from tonearm.v1.recommend_pb2 import Filter
from tonearm.v1.relay_pb2 import Fact
from tonearm_server.models.analyser import Analyser
from tonearm_server.names import artist_groups
from tonearm_server.recommend.ranking import Ranker, similarity
from tonearm_server.training.corpus import Kind, read_corpus

DRAW_COUNT = 2000


def musicnn_distances(paths, cache):
    if not cache.exists():
        with peer("musicnn_embedding", "musicnn", OMP_NUM_THREADS="1") as embed:
            np.save(cache, [embed(path=path) for path in paths])
    units = np.load(cache)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    return -units @ units.T


def lists_of(distances, artists):
    """Each clip's ten nearest, and its ten nearest by other artists."""
    others = np.where(np.eye(len(artists)), np.inf, distances)
    strangers = np.where(artists[:, None] == artists, np.inf, distances)
    return others.argsort(axis=1)[:, :10], strangers.argsort(axis=1)[:, :10]


def default_lists(ranker, analyses, artists):
    """As a catalogue answers by default: at most three tracks an artist, and no copies."""
    facts = [Fact(track_id=f"{n}", analysis=one) for n, one in enumerate(analyses)]
    facts += [Fact(track_id=f"{n}", artist=one) for n, one in enumerate(artists)]
    with opened(facts, ranker=ranker) as catalogue:
        lists = [
            [
                names(nearest(catalogue, f"{n}", filter=one))
                for one in (None, Filter(exclude_artists=[artist]))
            ]
            for n, artist in enumerate(artists)
        ]
    return np.array(lists, int).swapaxes(0, 1)


def compare(title, clips, analyses, ranker, cache):
    paths = [clip.path for clip in clips]
    artists = np.array(artist_groups(clip.artist for clip in clips))
    genres = np.array([clip.genre or clip.sound.lower().partition(";")[0] for clip in clips])
    has_sibling = np.array([Counter(artists)[artist] > 1 for artist in artists])
    rows = ranker.rows(analyses)
    with peer("musly_search", "pymusly") as search:
        musly = np.array(search(paths=paths))
    contenders = {
        "blend": lists_of(blend := ranker.blend(rows[:, None], rows), artists),
        "blend, capped and without copies": default_lists(ranker, analyses, artists),
        "timbre": lists_of(ranker.timbre(rows[:, None], rows), artists),
        "musicnn": lists_of(musicnn_distances(paths, cache), artists),
        "pymusly": lists_of(musly, artists),
    }
    heading(f"{title}, {len(clips)} clips: genre in the top 10; artist first; never listed")
    hits = {}
    for name, (others, strangers) in contenders.items():
        hits[name] = (
            (genres[strangers] == genres[:, None]).mean(axis=1),
            (artists[others[:, 0]] == artists)[has_sibling] * 1.0,
        )
        figures = [*map(np.mean, hits[name]), 1 - len(np.unique(others)) / len(clips)]
        show(f"  {name}", "; ".join(f"{one:.1%}" for one in figures))
    for measure, name in enumerate(("genre", "artist")):
        best = max(("musicnn", "pymusly"), key=lambda one: hits[one][measure].mean())
        leads = 100 * (hits["blend"][measure] - hits[best][measure])
        draws = np.random.default_rng(0).choice(leads, (DRAW_COUNT, len(leads))).mean(axis=1)
        low, high = np.percentile(draws, [2.5, 97.5])
        lead = f"{leads.mean():+.1f} ({low:+.1f} to {high:+.1f})"
        show(f"  Points ahead of {best} by {name}, with a 95% interval", lead, "above 0")
    is_other = ~np.eye(len(clips), dtype=bool)
    same_artist, same_genre = artists[:, None] == artists, genres[:, None] == genres
    kinds = (same_artist & is_other, same_genre & ~same_artist, ~same_genre & ~same_artist)
    medians = "; ".join(f"{np.median(similarity(blend)[kind]):.2f}" for kind in kinds)
    show("  Median similarity: same artist; same genre; neither", medians)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--twin", type=Path, required=True, help="made by `make model`")
    parser.add_argument("--only", choices=["ranking", "copies"])
    options = parser.parse_args()
    analyser, ranker = Analyser(options.twin), Ranker(options.twin)
    music = [clip for clip in read_corpus(DATA) if clip.kind is Kind.MUSIC and clip.held_out]
    analyses = {clip: analyser.analyse(clip.path) for clip in music}
    for title, clips in {
        "GTZAN's valid split": [clip for clip in music if clip.split == "valid"],
        "Other collections": [clip for clip in music if not clip.genre],
    }.items():
        if options.only != "copies":
            cache = Path("build", f"musicnn {title} {len(clips)}.npy")
            compare(title, clips, [analyses[clip] for clip in clips], ranker, cache)
    if options.only != "ranking":
        measure_copies(analyser, ranker, analyses)


if __name__ == "__main__":
    main()
