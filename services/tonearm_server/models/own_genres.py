"""Trains a head on a user's own genres, and says honestly how good it is."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from sklearn.model_selection import StratifiedGroupKFold

from tonearm_server.faults import SetupError
from tonearm_server.gaussian.gaussians import Array
from tonearm_server.models.folder import ModelFolder
from tonearm_server.models.linear_fitting import fit_linear, fit_temperature
from tonearm_server.names import artist_groups

MAX_GENRES = 300
MIN_TRACKS = 2
FEW_TRACKS = 10

_FOLD_COUNT = 5


@dataclass(frozen=True)
class Example:
    genre: str
    artist: str  # empty if unknown
    embedding: Array


@dataclass(frozen=True)
class GenreResult:
    genre: str
    track_count: int
    recall: float | None  # None if all its tracks are by one artist, so that none can be tested


@dataclass(frozen=True)
class Validation:
    accuracy: float
    interval: tuple[float, float]  # Wilson's, at 95%
    tested_count: int
    genres: list[GenreResult]
    warnings: list[str]


def train_own_genres(examples: Sequence[Example], encoder: ModelFolder, out: Path) -> Validation:
    counts = Counter(example.genre for example in examples)
    names = sorted(name for name, count in counts.items() if count >= MIN_TRACKS)
    if not 2 <= len(names) <= MAX_GENRES:
        raise SetupError(
            f"Training needs 2 to {MAX_GENRES} genres with at least {MIN_TRACKS} tracks each, "
            f"and there are {len(names)}. Check the labels."
        )
    examples = [example for example in examples if example.genre in names]
    embeddings = np.array([example.embedding for example in examples])
    genres = np.array([names.index(example.genre) for example in examples])
    artists = artist_groups(example.artist for example in examples)
    basis = encoder.arrays["head_basis"]

    scores = np.full((len(examples), len(names)), np.nan)
    if (fold_count := min(_FOLD_COUNT, len(set(artists)), max(counts.values()))) > 1:
        folds = StratifiedGroupKFold(fold_count, shuffle=True, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # about small genres, which we name below
            for heard, unheard in folds.split(embeddings, genres, artists):
                head = fit_linear(embeddings[heard], genres[heard], basis, len(names))
                testable = unheard[np.isin(genres[unheard], genres[heard])]
                scores[testable] = embeddings[testable] @ head["weights"] + head["bias"]
    tested = ~np.isnan(scores[:, 0])
    if not tested.any():
        raise SetupError(
            "Every genre is the work of one artist, so a model would only learn the artists and "
            "could not be tested. Add tracks by others."
        )
    right = scores[tested].argmax(axis=1) == genres[tested]
    ModelFolder.save(
        out,
        {
            **fit_linear(embeddings, genres, basis, len(names)),
            "temperature": fit_temperature(scores[tested], genres[tested]),
        },
        kind="linear",
        labels=names,
        front_end=encoder.manifest.front_end,
        trained_on=f"{len(examples)} tracks of the user's",
        encoder_version=encoder.manifest.version,
    )

    results = [
        GenreResult(
            name,
            counts[name],
            float(own.mean()) if len(own := right[genres[tested] == index]) else None,
        )
        for index, name in enumerate(names)
    ]
    interval = wilson_interval(int(right.sum()), len(right))
    notes = _warnings(counts, results, sum(not example.artist for example in examples))
    return Validation(float(right.mean()), interval, len(right), results, notes)


def wilson_interval(right_count: int, count: int) -> tuple[float, float]:
    """The 95% interval of an accuracy."""
    low, high = binomtest(right_count, count).proportion_ci(method="wilson")
    return float(low), float(high)


def _warnings(
    counts: Counter[str], results: Sequence[GenreResult], anonymous_count: int
) -> list[str]:
    notes = [
        f"{name} has only one track, and is left out."
        for name, count in counts.items()
        if count < MIN_TRACKS
    ]
    for result in results:
        if result.track_count < FEW_TRACKS:
            notes.append(
                f"{result.genre} has {result.track_count} tracks. Learning needs {FEW_TRACKS}."
            )
        if result.recall is None:
            notes.append(f"{result.genre} has too few artists to be tested.")
    if anonymous_count:
        notes.append(
            f"No artist is named for {anonymous_count:,} of the tracks. An unknown artist cannot "
            "be kept to one side of the test, so the accuracy may flatter."
        )
    return notes
