"""`tonearm evaluate`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

from tonearm import AsyncClient, InvalidRequestError, Model, NotFoundError, TonearmError
from tonearm.concurrency import EventLoop
from tonearm.results import Failure
from tonearm_server.cli.evaluation import FailedFile, evaluation_of
from tonearm_server.cli.evaluation_summary import print_summary
from tonearm_server.cli.labelled_analyses import analyse_labelled
from tonearm_server.cli.labelled_files import labelled_files
from tonearm_server.cli.output_files import write_output
from tonearm_server.cli.report import Report
from tonearm_server.cli.wording import listed
from tonearm_server.models.manifest import SHIPPED
from tonearm_server.names import genre_key
from tonearm_server.pictures.evaluation_page import evaluation_page
from tonearm_server.recommend.ranking import Ranker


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
    def progress(
        self, label: str, total: int | None, unit: str = "tracks"
    ) -> Iterator[Callable[[], object]]:
        with self._report.progress(label, total, unit) as advance:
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
    ranker = Ranker(models or SHIPPED)
    keeper = _FailureKeeper(report)
    files = labelled_files(source, keeper, by_tags=by_tags)
    if all(file.genre for file in files):  # tags are known only after the work
        _require_known({file.genre for file in files}, model)
    recordings = await analyse_labelled(client, keeper, files, parallel, model=model.name)
    _require_known({one.genre for one in recordings}, model)

    evaluation = await EventLoop().offload(
        partial(evaluation_of, recordings, keeper.failures, model, ranker)
    )
    record = asdict(evaluation)
    report.row(record | {"report": str(out)}, {})
    print_summary(evaluation, report)
    write_output(out, evaluation_page(record, source))
    report.note(f"The full report is in {out}.")


async def _hosted(client: AsyncClient, name: str | None) -> Model:
    hosted = await client.models()
    for model in hosted:
        if model.name == name or (not name and model.is_default):
            return model
    choices = listed(model.name for model in hosted)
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
            f"{model.name} knows none of the labels ({listed(sorted(labels))}). Use its own "
            f"({listed(model.genres)}), or teach it yours with `tonearm train`.",
        )
