"""All that `tonearm evaluate` finds: the scores, what was left out, and what may flatter."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tonearm import Model
from tonearm.results import Failure, read_classification
from tonearm_server.cli.labelled_analyses import LabelledAnalysis
from tonearm_server.cli.recommender_precision import (
    NEIGHBOUR_COUNT,
    RecommenderScore,
    recommender_precision,
)
from tonearm_server.cli.scoring import Answer, Scores, score
from tonearm_server.cli.wording import counted
from tonearm_server.names import genre_key
from tonearm_server.recommend.ranking import Ranker

_TRAINED_ON = "Music that a model was trained on flatters it. The shipped models learnt from GTZAN."


@dataclass(frozen=True)
class FailedFile:
    path: str
    error: Failure


@dataclass(frozen=True)
class UnknownLabel:
    label: str
    track_count: int
    usual_answer: str | None  # None for not music


@dataclass(frozen=True)
class Evaluation(Scores):
    model: Model
    recommender: RecommenderScore | None
    unknown_count: int
    unknown_labels: list[UnknownLabel]
    failed_count: int
    failures: list[FailedFile]
    copy_count: int
    warnings: list[str]


def evaluation_of(
    recordings: Sequence[LabelledAnalysis], failures: list[FailedFile], model: Model, ranker: Ranker
) -> Evaluation:
    """At least one recording must have a label that the model knows."""
    known = {genre_key(genre): genre for genre in model.genres}
    answers = [_answer(one, known) for one in recordings]
    unknown = [answer for answer in answers if answer.label not in model.genres]
    recommender = recommender_precision(recordings, ranker)
    return Evaluation(
        **vars(score([answer for answer in answers if answer.label in model.genres])),
        model=model,
        recommender=recommender,
        unknown_count=len(unknown),
        unknown_labels=_unknown_labels(unknown),
        failed_count=len(failures),
        failures=failures,
        copy_count=sum(one.copy_count for one in recordings),
        warnings=[_TRAINED_ON, *(_recommender_warnings(recordings, ranker) if recommender else ())],
    )


def _answer(recording: LabelledAnalysis, known: Mapping[str, str]) -> Answer:
    heard = read_classification(recording.analysis.classification)
    label = known.get(genre_key(recording.genre), recording.genre)
    return Answer(
        recording.path, recording.artist, label, heard.genre, heard.verdict, heard.confidence
    )


def _unknown_labels(answers: Sequence[Answer]) -> list[UnknownLabel]:
    heard: dict[str, Counter[str | None]] = defaultdict(Counter)
    for answer in answers:
        heard[answer.label][answer.genre] += 1
    labels = [
        UnknownLabel(name, one.total(), one.most_common(1)[0][0]) for name, one in heard.items()
    ]
    return sorted(labels, key=lambda one: (-one.track_count, one.label))


def _recommender_warnings(recordings: Sequence[LabelledAnalysis], ranker: Ranker) -> list[str]:
    warnings = []
    if anonymous_count := sum(not one.artist for one in recordings):
        warnings.append(
            f"No artist is named for {anonymous_count:,} of {counted(len(recordings), 'track')}. "
            "The recommender cannot leave an unknown artist out, so its precision may flatter."
        )
    if len(recordings) <= NEIGHBOUR_COUNT + 1:
        warnings.append(
            "With so few tracks, a track's nearest are all the others, so the recommender's "
            "precision can only equal chance."
        )
    if any(one.analysis.encoder_id != ranker.encoder_version for one in recordings):
        warnings.append(
            "The server has another encoder than this Tonearm, so the recommender was scored on "
            "timbre alone. Upgrade the older, or give the server's --models."
        )
    return warnings
