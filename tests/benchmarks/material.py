"""Full-quality files for the benchmarks, cut from the data folder's songs by ffmpeg."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av

DATA = Path(os.environ.get("TONEARM_TEST_DATA", "../shared"))
SONGS = ("lets-go-fishin", "vibe-ace", "sugar-plum-fairy", "hungarian-dance-5")
SHORT_SECONDS, LONG_SECONDS = 30, 240

# A picture with noise in it, which compresses no better than a photograph: about 300 kB.
_COVER = "-f lavfi -i testsrc2=s=800x800:r=1:d=1,noise=alls=20"
_WITH_COVER = "-map 0:a -map 1 -c:v mjpeg -q:v 2 -disposition:v attached_pic"
_MP3_FRAME_SECONDS = 1152 / 44_100


def stereo_file(path, seconds, song=SONGS[0], kbps=192, *, rate=44_100, has_cover=False):
    """Stereo in the format of the path's suffix. Without `kbps`, an MP3's bit rate varies."""
    if not (source := DATA / f"songs/{song}.ogg").exists():
        sys.exit(f"{source} is missing. docs/development.md describes the data folder.")
    options = [
        f"{_COVER} {_WITH_COVER}" if has_cover else "-vn",
        f"-b:a {kbps}k" if kbps else "-q:a 2",
        f"-t {seconds} -ar {rate} -ac 2",
    ]
    command = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", source]
    subprocess.run([*command, *" ".join(options).split(), path], check=True)
    return path


@dataclass(frozen=True)
class Form:
    name: str
    suffix: str
    song: str = SONGS[0]
    kbps: int | None = 192
    rate: int = 44_100
    has_cover: bool = False

    @cache  # noqa: B019
    def file(self, folder, seconds):
        path = folder / f"{seconds} s {self.name}.{self.suffix}"
        return stereo_file(
            path, seconds, self.song, self.kbps, rate=self.rate, has_cover=self.has_cover
        )

    def label(self, seconds):
        return f"{'30 s' if seconds == SHORT_SECONDS else '4 min'} {self.name}"


MP3 = Form("MP3", "mp3")
FORMS = (MP3, Form("FLAC", "flac"), Form("AAC", "m4a"))
# Do not tune to these: they show whether the figures hold for other files.
CHECK_FORMS = (
    Form("MP3, 128 kbps", "mp3", SONGS[2], kbps=128),
    Form("MP3, 320 kbps", "mp3", SONGS[3], kbps=320),
    Form("MP3, VBR, 48 kHz, cover", "mp3", SONGS[1], kbps=None, rate=48_000, has_cover=True),
)


@cache
def library(folder, count):
    """A folder for each song, of MP3s that average 4 minutes. No two share a start or a size."""
    usual_frames = round(LONG_SECONDS / _MP3_FRAME_SECONDS)
    master_seconds = LONG_SECONDS + 2 * count * _MP3_FRAME_SECONDS + 1
    music = folder / f"library of {count}"
    for first, song in enumerate(SONGS):
        (music / song).mkdir(parents=True)
        master = stereo_file(folder / f"{song} for {count}.mp3", master_seconds, song)
        with av.open(master) as container:
            offsets = [packet.pos for packet in container.demux(audio=0)]
        content = master.read_bytes()
        for number in range(first, count, len(SONGS)):
            end = number + usual_frames + number - count // 2
            (music / song / f"{number}.mp3").write_bytes(content[offsets[number] : offsets[end]])
    os.sync()  # or writing them out would compete with the benchmark
    return music


def show(name, value, target=""):
    print(f"{name:<66}{value:>28}   {target and f'target: {target}'}".rstrip(), flush=True)
