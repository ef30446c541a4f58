"""How well a model's answers agree with a user's labels.

An `unsure` answer counts by its best guess. A `not_music` answer names no genre, so it is wrong.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from tonearm.results import Verdict
from tonearm_server.models.own_genres import wilson_interval

_BIN_COUNT = 10
_VERDICTS = get_args(Verdict)


@dataclass(frozen=True)
class Answer:
    path: str
    artist: str
    label: str  # the user's, in the model's spelling
    genre: str | None  # the model's, or None for not music
    verdict: Verdict
    confidence: float

    @property
    def is_right(self) -> bool:
        return self.genre == self.label


@dataclass(frozen=True)
class GenreScore:
    genre: str
    track_count: int
    answer_count: int
    precision: float | None  # None if the model never gave this answer
    recall: float | None  # None if no track has this label


@dataclass(frozen=True)
class VerdictScore:
    track_count: int
    accuracy: float | None


@dataclass(frozen=True)
class ConfidenceBin:
    track_count: int
    confidence: float  # the mean
    accuracy: float


@dataclass(frozen=True)
class Calibration:
    error: float
    bins: list[ConfidenceBin]


@dataclass(frozen=True)
class Confusion:
    labels: list[str]
    answers: list[str | None]
    counts: list[list[int]]  # a row for each label, a column for each answer


@dataclass(frozen=True)
class Scores:
    accuracy: float
    interval: tuple[float, float]  # Wilson's, at 95%
    tested_count: int
    mean_recall: float
    verdicts: dict[Verdict, VerdictScore]
    genres: list[GenreScore]
    confusion: Confusion
    calibration: Calibration | None  # None if nothing was heard as music
    mistakes: list[Answer]  # by verdict, and then the most confident first


def score(answers: Sequence[Answer]) -> Scores:
    right_count = sum(answer.is_right for answer in answers)
    confusion = _confusion(answers)
    genres = _genre_scores(answers)
    return Scores(
        accuracy=right_count / len(answers),
        interval=wilson_interval(right_count, len(answers)),
        tested_count=len(answers),
        mean_recall=float(np.mean([one.recall for one in genres if one.recall is not None])),
        verdicts={verdict: _verdict_score(answers, verdict) for verdict in _VERDICTS},
        genres=genres,
        confusion=confusion,
        calibration=_calibration([answer for answer in answers if answer.genre]),
        mistakes=sorted(
            (answer for answer in answers if not answer.is_right),
            key=lambda answer: (_VERDICTS.index(answer.verdict), -answer.confidence, answer.path),
        ),
    )


def calibration_error(confidences: ArrayLike, right: ArrayLike) -> float:
    """The gap between confidence and accuracy in 10 equal bins, weighted by their sizes."""
    bins = _confidence_bins(confidences, right)
    gaps = [abs(one.confidence - one.accuracy) for one in bins]
    return float(np.average(gaps, weights=[one.track_count for one in bins]))


def _confidence_bins(confidences: ArrayLike, right: ArrayLike) -> list[ConfidenceBin]:
    confidences, right = np.asarray(confidences, float), np.asarray(right, bool)
    numbers = (confidences * _BIN_COUNT).astype(int).clip(max=_BIN_COUNT - 1)
    return [
        ConfidenceBin(int(own.sum()), float(confidences[own].mean()), float(right[own].mean()))
        for own in (numbers == number for number in np.unique(numbers))
    ]


def _calibration(answers: Sequence[Answer]) -> Calibration | None:
    if not answers:
        return None
    outcomes = [one.confidence for one in answers], [one.is_right for one in answers]
    return Calibration(calibration_error(*outcomes), _confidence_bins(*outcomes))


def _confusion(answers: Sequence[Answer]) -> Confusion:
    """Answers that are also labels come first, so that right answers lie on the diagonal."""
    pairs = Counter((answer.label, answer.genre) for answer in answers)
    labels = sorted({label for label, _ in pairs}, key=str.casefold)
    others = {genre for _, genre in pairs} - set(labels)
    columns = [*labels, *sorted(others, key=lambda genre: (genre is None, genre))]
    counts = [[pairs[label, genre] for genre in columns] for label in labels]
    return Confusion(labels, columns, counts)


def _genre_scores(answers: Sequence[Answer]) -> list[GenreScore]:
    labelled = Counter(answer.label for answer in answers)
    answered = Counter(answer.genre for answer in answers if answer.genre)
    right = Counter(answer.label for answer in answers if answer.is_right)
    return [
        GenreScore(
            genre,
            labelled[genre],
            answered[genre],
            precision=_share(right[genre], answered[genre]),
            recall=_share(right[genre], labelled[genre]),
        )
        for genre in sorted(
            labelled | answered, key=lambda one: (not labelled[one], one.casefold())
        )
    ]


def _verdict_score(answers: Sequence[Answer], verdict: Verdict) -> VerdictScore:
    right = [answer.is_right for answer in answers if answer.verdict == verdict]
    return VerdictScore(len(right), _share(sum(right), len(right)))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
