"""`tonearm evaluate`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from tonearm import AsyncClient, InvalidRequestError, Model, NotFoundError, TonearmError
from tonearm.concurrency import EventLoop
from tonearm.results import Failure, read_classification
from tonearm_server.cli.labelled_analyses import LabelledAnalysis, analyse_labelled
from tonearm_server.cli.labelled_files import labelled_files
from tonearm_server.cli.output_files import write_output
from tonearm_server.cli.recommender_precision import (
    NEIGHBOUR_COUNT,
    RecommenderScore,
    recommender_precision,
)
from tonearm_server.cli.report import Report
from tonearm_server.cli.scoring import Answer, Scores, score
from tonearm_server.models.manifest import SHIPPED
from tonearm_server.names import genre_key
from tonearm_server.pictures.evaluation_page import evaluation_page
from tonearm_server.recommend.ranking import Ranker

_LISTED_COUNT = 5  # of mistakes and confusions, in the summary
_MAX_NAMES = 20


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


class _FailureKeeper(Report):
    """Keeps failures for the result, so that `--json` prints one object whatever fails."""

    def __init__(self, report: Report) -> None:
        super().__init__(as_json=False)
        self._report = report
        self.failures: list[FailedFile] = []

    def failure(self, error: TonearmError, **subject: str) -> None:
        super().failure(error, **subject)
        self._report.has_failures = True
        if subject:
            self.failures.append(FailedFile(subject["path"], Failure(error.reason, error.message)))

    def note(self, text: str) -> None:
        self._report.note(text)

    @contextmanager
    def progress(self, label: str, total: int | None) -> Iterator[Callable[[], object]]:
        with self._report.progress(label, total) as advance:
            yield advance


async def evaluate_model(
    client: AsyncClient,
    report: Report,
    source: Path,
    out: Path,
    by_tags: bool,
    model_name: str | None,
    models: Path | None,
    parallel: int,
) -> None:
    model = await _hosted(client, model_name)
    known = {genre_key(genre): genre for genre in model.genres}
    ranker = Ranker(models or SHIPPED)
    keeper = _FailureKeeper(report)
    files = labelled_files(source, keeper, by_tags=by_tags)
    if all(file.genre for file in files):  # tags are known only after the work
        _require_known({file.genre for file in files}, model)
    recordings = await analyse_labelled(client, keeper, files, parallel, model=model.name)
    _require_known({one.genre for one in recordings}, model)

    answers = [_answer(one, known) for one in recordings]
    unknown = [answer for answer in answers if answer.label not in model.genres]
    evaluation = Evaluation(
        **vars(score([answer for answer in answers if answer.label in model.genres])),
        model=model,
        recommender=await EventLoop().offload(partial(recommender_precision, recordings, ranker)),
        unknown_count=len(unknown),
        unknown_labels=_unknown_labels(unknown),
        failed_count=len(keeper.failures),
        failures=keeper.failures,
        copy_count=sum(one.copy_count for one in recordings),
        warnings=_warnings(recordings, ranker),
    )
    record = asdict(evaluation)
    report.row(record | {"report": str(out)}, {})
    _summarise(evaluation, report)
    write_output(out, evaluation_page(record, source))
    report.note(f"The full report is in {out}.")


async def _hosted(client: AsyncClient, name: str | None) -> Model:
    hosted = await client.models()
    for model in hosted:
        if model.name == name or (not name and model.is_default):
            return model
    choices = _listed(model.name for model in hosted)
    raise NotFoundError("UNKNOWN_MODEL", f"There is no model {name!r}. Choose from {choices}.")


def _require_known(labels: set[str], model: Model) -> None:
    if not labels:
        raise InvalidRequestError(
            "NO_FILES",
            "There is no labelled music to score. Give a folder with a folder for each genre, a "
            "table of path and genre, or files with genre tags.",
        )
    if set(map(genre_key, labels)).isdisjoint(map(genre_key, model.genres)):
        raise InvalidRequestError(
            "NO_LABEL",
            f"{model.name} knows none of the labels ({_listed(sorted(labels))}). Use its own "
            f"({_listed(model.genres)}), or teach it yours with `tonearm train`.",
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


def _warnings(recordings: Sequence[LabelledAnalysis], ranker: Ranker) -> list[str]:
    warnings = [
        "Music that a model was trained on flatters it. The shipped models learnt from GTZAN."
    ]
    if anonymous_count := sum(not one.artist for one in recordings):
        warnings.append(
            f"{anonymous_count:,} of {len(recordings):,} tracks name no artist. Their artists' "
            "other tracks cannot be left out, so the recommender's precision may flatter."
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


def _summarise(evaluation: Evaluation, report: Report) -> None:
    low, high = evaluation.interval
    report.section(
        f"Accuracy {evaluation.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}) "
        f"for {evaluation.model.name} on {evaluation.tested_count:,} tracks."
    )
    for one in evaluation.genres:
        shares = {"PRECISION": _percent(one.precision), "RECALL": _percent(one.recall)}
        report.row(None, {"TRACKS": f"{one.track_count:,}", **shares, "GENRE": one.genre})
    for line in _findings(evaluation):
        report.section(line)
    if evaluation.mistakes:
        report.section("")
        report.section("The surest mistakes, which are often wrong labels:")
    for mistake in evaluation.mistakes[:_LISTED_COUNT]:
        cells = {
            "GENRE": mistake.genre or "(not music)",
            "CONFIDENCE": _percent(mistake.confidence if mistake.genre else None),
            "YOUR LABEL": mistake.label,
        }
        report.row(None, cells | {"FILE": mistake.path})
    for warning in evaluation.warnings:
        report.note(f"Note: {warning}")


def _findings(evaluation: Evaluation) -> Iterable[str]:
    sure, unsure, not_music = evaluation.verdicts.values()
    yield (
        f"Verdicts: {sure.track_count:,} sure"
        + (f" ({sure.accuracy:.0%} right)" if sure.track_count else "")
        + f", {unsure.track_count:,} unsure"
        + (f" (best guess {unsure.accuracy:.0%} right)" if unsure.track_count else "")
        + f", {not_music.track_count:,} not music (counted as wrong)."
    )
    if confusions := Counter((one.label, one.genre) for one in evaluation.mistakes):
        pairs = confusions.most_common(_LISTED_COUNT)
        named = (f"{label} as {genre or 'not music'} ({n:,})" for (label, genre), n in pairs)
        yield f"Most often misheard: {_listed(named)}."
    if calibration := evaluation.calibration:
        yield f"Calibration: confidence is {100 * calibration.error:.1f} points from accuracy."
    if found := evaluation.recommender:
        yield (
            f"Recommender: {found.precision:.1%} of the {found.neighbour_count} nearest tracks by "
            f"other artists share the label (chance: {found.chance:.1%})."
        )
    else:
        yield "Recommender: not scored, as that needs tracks by two artists."
    if evaluation.unknown_labels:
        named = (f"{one.label} ({one.track_count:,})" for one in evaluation.unknown_labels)
        yield f"Left out for labels that the model does not know: {_listed(named)}."
    if evaluation.failures:
        reasons = Counter(one.error.reason for one in evaluation.failures).most_common()
        named = (f"{reason} ({count:,})" for reason, count in reasons)
        yield f"Left out as failed: {_listed(named)}."
    if evaluation.copy_count:
        yield f"Left out as copies: {evaluation.copy_count:,}."


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    rest = f" and {len(every) - _MAX_NAMES:,} more" if len(every) > _MAX_NAMES else ""
    return ", ".join(every[:_MAX_NAMES]) + rest
