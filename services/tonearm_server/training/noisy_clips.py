"""Paper B's noisy data set: 10 s of each labelled clip, under each of six kinds of noise."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import click
import numpy as np

from tonearm_server.audio.samples import SAMPLE_RATE, Samples
from tonearm_server.audio.synthetic import write_wav
from tonearm_server.training.corpus import Clip, Kind, decode_usable, read_corpus

CLEAN = "clean"
RECORDED = {
    "wind": ("wind",),
    "mechanical": ("engine", "washing_machine", "helicopter"),
    "factory": ("vacuum_cleaner", "train", "engine", "washing_machine"),
    "machine-tool": ("chainsaw", "hand_saw"),
}
KINDS = (*RECORDED, "feedback", "white")  # the last two are synthetic
CLIP_SAMPLES = 10 * SAMPLE_RATE

_FACTORY_LAYERS = 3
_WHITE_SHARE = 0.15


def noisy_clips(
    music: Sequence[Clip], corpus: Sequence[Clip], *, snr_db: float, seed: int
) -> Iterator[tuple[Clip, str, Samples]]:
    """Yield each clip clean and in each kind of noise. Only held-out noise recordings are used."""
    random = np.random.default_rng(seed)
    unheard = [clip for clip in corpus if clip.kind is Kind.NOISE and clip.held_out]
    recordings = {
        kind: [
            samples
            for _, samples in decode_usable(clip for clip in unheard if clip.sound in sounds)
        ]
        for kind, sounds in RECORDED.items()
    }
    for clip, samples in decode_usable(music):
        clean = _stretch(samples, random)
        yield clip, CLEAN, mix(clean, clean, np.inf)
        for kind in KINDS:
            yield clip, kind, mix(clean, draw_noise(kind, recordings, random), snr_db)


def draw_noise(
    kind: str, recordings: Mapping[str, Sequence[Samples]], random: np.random.Generator
) -> Samples:
    """Return 10 s of one kind of noise: from its recordings, or synthetic if it has none."""
    if not (sources := recordings.get(kind)):
        return np.asarray(_SYNTHETIC[kind](random), np.float32)
    picks = random.integers(len(sources), size=_FACTORY_LAYERS if kind == "factory" else 1)
    layers = [_unit(np.resize(sources[pick], CLIP_SAMPLES)) for pick in picks]
    noise: Samples = np.roll(np.sum(layers, axis=0), random.integers(CLIP_SAMPLES))
    return noise


def noisy_copies(
    music: Sequence[Clip], noises: Sequence[Clip], count: int
) -> Iterator[tuple[Clip, Samples]]:
    """For training: stretches of each clip under any kind of noise, at 0 to 12 dB SNR."""
    random = np.random.default_rng(1)
    recordings = [samples for _, samples in decode_usable(noises)]
    for clip, samples in decode_usable(music):
        for _ in range(count):
            noise = np.resize(recordings[random.integers(len(recordings))], CLIP_SAMPLES)
            if random.random() < _WHITE_SHARE:
                noise = random.normal(size=CLIP_SAMPLES).astype(np.float32)
            yield clip, mix(_stretch(samples, random), noise, random.uniform(0, 12))


def _stretch(samples: Samples, random: np.random.Generator) -> Samples:
    return np.resize(samples[random.integers(max(1, len(samples) - CLIP_SAMPLES)) :], CLIP_SAMPLES)


def mix(music: Samples, noise: Samples, snr_db: float) -> Samples:
    mixed = _unit(music) + _unit(noise) * 10 ** (-snr_db / 20)
    return np.asarray(0.9 * mixed / np.abs(mixed).max(), np.float32)


def _unit(samples: Samples) -> Samples:
    return samples / np.float32(samples.std())


def _feedback(random: np.random.Generator) -> Samples:
    """Mains hum, and a howl that swells and fades."""
    time = np.arange(CLIP_SAMPLES) / SAMPLE_RATE
    overtones = np.arange(1, 12)[:, None]
    hum = (np.sin(2 * np.pi * random.choice([50, 60]) * overtones * time) / overtones).sum(axis=0)
    swell = 2 * np.sin(np.pi * random.uniform(0.2, 0.6) * time) ** 2
    return np.asarray(
        hum + swell * np.sin(2 * np.pi * random.uniform(800, 4000) * time), np.float32
    )


def _hiss(random: np.random.Generator, lowest_hz: float, highest_hz: float) -> Samples:
    """White noise that falls by 12 dB an octave on either side of a band."""
    hertz = np.fft.rfftfreq(CLIP_SAMPLES, 1 / SAMPLE_RATE)
    gain = hertz**2 / (hertz**2 + lowest_hz**2) / (1 + (hertz / highest_hz) ** 2)
    spectrum = np.fft.rfft(random.normal(size=CLIP_SAMPLES)) * gain
    return _unit(np.asarray(np.fft.irfft(spectrum), np.float32))


def _cycles(random: np.random.Generator, slowest_hz: float, fastest_hz: float) -> Samples:
    """A ramp from 0 to 1 that repeats at a rate drawn from the range."""
    turns = random.uniform(slowest_hz, fastest_hz) * np.arange(CLIP_SAMPLES) / SAMPLE_RATE
    return np.asarray((turns + random.random()) % 1, np.float32)


def _wind(random: np.random.Generator) -> Samples:
    gusts = 1.3 + np.sin(2 * np.pi * _cycles(random, 0.1, 0.4))
    return np.asarray(gusts * _hiss(random, 40, random.uniform(300, 900)), np.float32)


def _engine(random: np.random.Generator) -> Samples:
    strokes = np.exp(-4 * _cycles(random, 15, 50))
    return np.asarray(strokes * _hiss(random, 50, random.uniform(500, 2000)), np.float32)


def _factory(random: np.random.Generator) -> Samples:
    blows = 4 * np.exp(-12 * _cycles(random, 0.7, 3)) * _hiss(random, 800, 4000)
    return np.asarray(_engine(random) + _hiss(random, 100, 3000) / 2 + blows, np.float32)


def _saw(random: np.random.Generator) -> Samples:
    return _unit(_cycles(random, 120, 400) - np.float32(0.5)) + _hiss(random, 1500, 6000)


_SYNTHETIC: dict[str, Callable[[np.random.Generator], Samples]] = {
    "wind": _wind,
    "mechanical": _engine,
    "factory": _factory,
    "machine-tool": _saw,
    "feedback": _feedback,
    "white": lambda random: random.normal(size=CLIP_SAMPLES).astype(np.float32),
}


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--out", type=click.Path(path_type=Path), required=True)
@click.option(
    "--snr-db", default=5.0, show_default=True, help="The music's power over the noise's."
)
@click.option("--seed", default=0, show_default=True)
def main(data: Path, out: Path, snr_db: float, seed: int) -> None:
    corpus = read_corpus(data)
    out.mkdir(parents=True, exist_ok=True)
    with (out / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "genre", "artist", "split", "noise"])
        music = [clip for clip in corpus if clip.genre]
        for clip, kind, samples in noisy_clips(music, corpus, snr_db=snr_db, seed=seed):
            write_wav(out / (name := f"{clip.path.stem}.{kind}.wav"), samples)
            table.writerow([name, clip.genre, clip.artist, clip.split, kind])


if __name__ == "__main__":
    main()
