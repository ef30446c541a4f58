"""Varied patches of the corpus, each with what the teacher makes of it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
import torch
from numpy.typing import NDArray

from tonearm_server.audio.samples import SAMPLE_RATE, Samples
from tonearm_server.audio.spectrogram import (
    BAND_COUNT,
    FFT_SIZE,
    HOP_SIZE,
    PATCH_FRAMES,
    REFERENCE_POWER,
    Frames,
    compress,
    mel_power,
)
from tonearm_server.training.corpus import Clip, Kind, decode_usable
from tonearm_server.training.frame_bytes import BYTE_SCALE, as_bytes
from tonearm_server.training.teacher import Teacher

logger = logging.getLogger(__name__)

SHIFT_FRAMES = 16  # spare frames, so that the student sees each patch at many offsets
NO_GENRE = -1

_KIND_SHARES = {Kind.MUSIC: 0.92, Kind.NOISE: 0.055, Kind.SPEECH: 0.025}
_MIXED_SHARE = 0.25
_UNCHANGED_SHARE = 0.2
_TEACHER_BATCH = 16


@dataclass(frozen=True)
class Lessons:
    patches: NDArray[np.uint8]  # (count, PATCH_FRAMES + SHIFT_FRAMES, BAND_COUNT)
    targets: NDArray[np.float32]  # (count, the teacher's outputs)
    genres: NDArray[np.int64]  # an index into the labels, or NO_GENRE
    kinds: NDArray[np.int64]  # Kind values


def prepare_lessons(
    clips: Sequence[Clip], labels: Sequence[str], teacher: Teacher, *, count: int, cache: Path
) -> Lessons:
    if not cache.exists():
        lessons = _make(clips, labels, teacher, count)
        np.savez(partial := cache.with_suffix(".partial.npz"), **vars(lessons))
        partial.replace(cache)
        return lessons
    with np.load(cache) as stored:
        return Lessons(**stored)


def _make(clips: Sequence[Clip], labels: Sequence[str], teacher: Teacher, count: int) -> Lessons:
    random = np.random.default_rng(count)
    usable = {clip: _at_reference_level(samples) for clip, samples in decode_usable(clips)}
    clips, audio = list(usable), list(usable.values())
    kinds = np.array([clip.kind.value for clip in clips])
    genres = np.array([labels.index(clip.genre) if clip.genre else NO_GENRE for clip in clips])
    weights = np.array([_KIND_SHARES[c.kind] / np.sum(kinds == c.kind.value) for c in clips])
    chosen = random.choice(len(clips), count, p=weights / weights.sum())
    mixed = random.random(count) < _MIXED_SHARE

    patches = np.empty((count, PATCH_FRAMES + SHIFT_FRAMES, BAND_COUNT), np.uint8)
    for index, source in enumerate(chosen):
        power = _varied_power(audio[source], random)
        if mixed[index]:
            partner = random.choice(np.flatnonzero(kinds == kinds[source]))
            share = random.uniform(0.15, 0.5)
            power = (1 - share) * power + share * _varied_power(audio[partner], random)
        patches[index] = as_bytes(compress(power))

    targets = []
    centre = patches[:, SHIFT_FRAMES // 2 :][:, :PATCH_FRAMES]
    for start in range(0, count, _TEACHER_BATCH):
        targets.append(
            teacher(torch.tensor(centre[start : start + _TEACHER_BATCH]) / BYTE_SCALE).numpy()
        )
        if start % 10_000 == 0:
            logger.info("Teacher: %d of %d patches", start, count)
    return Lessons(
        patches, np.concatenate(targets), np.where(mixed, NO_GENRE, genres[chosen]), kinds[chosen]
    )


def _at_reference_level(samples: Samples) -> Samples:
    return samples * np.float32(np.sqrt(REFERENCE_POWER / mel_power(samples).mean()))


def _varied_power(samples: Samples, random: np.random.Generator) -> Frames:
    """A random stretch of a clip, with its pitch, tempo, tone and level changed."""
    strength = 0.0 if random.random() < _UNCHANGED_SHARE else 1.0
    pitch = 2 ** (strength * random.uniform(-4, 4) / 12)
    tempo = 2 ** (strength * random.uniform(-0.25, 0.25))
    hop_size = round(HOP_SIZE * tempo / pitch)
    frame_count = PATCH_FRAMES + SHIFT_FRAMES
    length = int((frame_count * hop_size + FFT_SIZE) * pitch)
    start = random.integers(max(1, len(samples) - length))
    stretch = np.resize(samples[start : start + length], length)
    stretch = soxr.resample(stretch, SAMPLE_RATE * pitch, SAMPLE_RATE, quality="MQ")
    ripples = np.cos(np.outer(np.arange(5), np.linspace(0, np.pi, BAND_COUNT)))
    decibels = strength * random.normal(0, [2, 3, 2, 1.5, 1]) @ ripples
    power = mel_power(stretch, hop_size=hop_size)[:frame_count]
    return np.asarray(power * 10 ** (decibels / 10), np.float32)
