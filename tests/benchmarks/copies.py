"""How well copies are told from other music, by sound and length, with no names to help."""

import subprocess
import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np

from tests.benchmarks.material import DATA, show
from tests.benchmarks.timing import heading
from tests.recommend.material import opened
from tonearm.searches import joined
from tonearm.v1.relay_pb2 import Fact
from tonearm_server.audio.decoding import read_recording
from tonearm_server.audio.synthetic import write_wav
from tonearm_server.recommend.copies import pairs_of_copies

CHANGES = {
    "MP3 at 128 kbps": "-ar 44100 -b:a 128k -f mp3",
    "AAC at 64 kbps": "-b:a 64k -f ipod",
    "Opus at 32 kbps": "-b:a 32k -f opus",
    "First second cut": "-ss 1 -f wav",
    "First 5 seconds cut": "-ss 5 -f wav",
    "6 dB louder, clipped": "-af volume=6dB -f wav",
    "9 dB louder, limited": "-af volume=9dB,alimiter -f wav",
}
JOINED_COUNT = 5


def long_tracks(clips, folder):
    """The full-quality songs, and synthetic ones that join an artist's clips and so vary more."""
    files = sorted((DATA / "songs").glob("*.ogg"))
    by_artist = defaultdict(list)
    for clip in clips:
        by_artist[clip.artist].append(clip.path)
    for artist, paths in by_artist.items():
        if artist and len(paths) >= JOINED_COUNT:
            files.append(folder / f"{len(files)}.wav")
            parts = [np.concatenate(read_recording(one).excerpts) for one in paths[-JOINED_COUNT:]]
            write_wav(files[-1], (samples := np.concatenate(parts)) / np.abs(samples).max())
    return files


def groups_among(ranker, analyses):
    facts = [Fact(track_id=name, analysis=analysis) for name, analysis in analyses.items()]
    with opened(facts, ranker=ranker) as catalogue:
        return joined(pairs_of_copies(catalogue, catalogue.slots.slots_of(analyses)))


def measure_copies(analyser, ranker, analyses):
    """Each kind of copy is added alone, or one kind could lead the way to another."""
    originals = {str(clip.path): analysis for clip, analysis in analyses.items()}
    with tempfile.TemporaryDirectory() as name:
        sources = {
            "clips": [clip.path for clip in analyses][5::7],
            "long tracks": long_tracks(analyses, Path(name)),
        }
        originals |= {str(file): analyser.analyse(file) for file in sources["long tracks"]}
        counts = " and ".join(f"{len(files)} {kind}" for kind, files in sources.items())
        heading(f"Copies of {counts}, among {len(originals)} tracks: recall of each; precision")
        for change, options in CHANGES.items():
            copies, copy = {}, Path(name, "copy")
            for file in (file for files in sources.values() for file in files):
                command = ["ffmpeg", "-v", "error", "-y", "-i", file, "-vn", *options.split(), copy]
                subprocess.run(command, check=True)
                copies[f"{file}+"] = analyser.analyse(copy)
            groups = groups_among(ranker, originals | copies)
            pairs = [pair for group in groups for pair in combinations(group, 2)]
            right = {one for one, other in pairs if f"{one}+" == other}
            recalls = [np.mean([str(one) in right for one in files]) for files in sources.values()]
            show(
                f"  {change}",
                "; ".join(f"{one:.0%}" for one in [*recalls, len(right) / len(pairs)]),
            )
    for group in groups_among(ranker, originals):
        print("  Counted as wrong, whatever they are:", *(Path(one).name for one in group))
