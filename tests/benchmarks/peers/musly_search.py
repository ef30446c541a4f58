"""pymusly's distances among files, or the seconds that its scan of so many tracks takes."""

import statistics
import timeit

import pymusly

from tests.benchmarks.peers.answering import answer


def search(paths, scan_count=None):
    jukebox = pymusly.MuslyJukebox()
    tracks = [jukebox.track_from_audiofile(path, 30) for path in paths]
    jukebox.set_style(tracks)  # its hub correction learns from the very tracks that it ranks
    if scan_count:
        tracks = [tracks[number % len(tracks)] for number in range(scan_count)]
    pairs = list(zip(jukebox.add_tracks(tracks), tracks, strict=True))
    if not scan_count:
        return [jukebox.compute_similarity(seed, pairs) for seed in pairs]
    return statistics.median(
        timeit.repeat(lambda: jukebox.compute_similarity(pairs[0], pairs), number=1)
    )


if __name__ == "__main__":
    answer(search)
