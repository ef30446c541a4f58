"""`tonearm reproduce`."""

import signal
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from platformdirs import user_cache_path

from tonearm_server.cli.gtzan_files import find_songs, with_artists
from tonearm_server.cli.report import Report
from tonearm_server.cli.walking import find_audio
from tonearm_server.faults import Fault, SetupError
from tonearm_server.training.papers.cache import Cache
from tonearm_server.training.papers.findings import Row, Table
from tonearm_server.training.papers.noisy_pieces import Noise
from tonearm_server.training.papers.paper_a import paper_a_tables
from tonearm_server.training.papers.paper_b_tabular import tabular_tables
from tonearm_server.training.papers.paper_b_transformer import transformer_tables
from tonearm_server.training.papers.songs import GENRES, fault_of
from tonearm_server.training.papers.study import Study

_LEGEND = (
    "Figures are per cent: ours [95% interval over artists and seeds] ±deviation between seeds. "
    "* marks a paper's figure outside our interval; docs/papers.md says why."
)


@dataclass(frozen=True)
class Request:
    folder: Path
    only: Sequence[str]
    artists: Path | None
    noise: Path | None
    snr_db: int
    seeds: int | None
    steps: int | None
    quick: bool
    out: Path | None
    cache: Path | None
    json: bool

    def wants(self, *names: str) -> bool:
        return not self.only or not set(names).isdisjoint(self.only)


def reproduce_papers(request: Request) -> int:
    """Return the exit status. A damaged clip does not count as a failure, as GTZAN has one."""
    report = Report(as_json=request.json)
    noise = Noise(request.snr_db)
    if request.noise:
        noise = Noise.among(
            list(map(Path, find_audio([request.noise], report).files)), noise.snr_db
        )
    if request.out:
        try:
            request.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot make {request.out}: {error.strerror}.") from error
    try:
        study = _study(request, report)
        report.section(_LEGEND)
        for table in _tables(request, study, noise):
            _print(table, report)
    except Fault as fault:
        raise SetupError(f"A clip cannot be used after all. {fault}") from fault
    except KeyboardInterrupt:
        report.note("Stopped. Run the same command again to go on.")
        return 128 + signal.SIGINT
    if request.out:
        report.note(f"The plots and confusion matrices are in {request.out}.")
    return int(report.has_failures)


def _study(request: Request, report: Report) -> Study:
    cache = Cache(request.cache or user_cache_path("tonearm", appauthor=False) / "papers")
    songs = with_artists(find_songs(request.folder, report), request.folder, request.artists)
    study = Study(songs, cache, request.seeds, request.quick, report.progress)
    usable = []
    for song in study.each_song("checking clips"):
        if fault := fault_of(song.path, cache):
            why = {"reason": fault.reason, "message": fault.message}
            report.row({"path": str(song.path), "passed_over": why}, {})
            report.note(f"Passed over {song.path}: {fault.message} [{fault.reason}]")
        else:
            usable.append(song)
    if len(genres := {song.genre for song in usable}) < 2:
        raise SetupError(
            f"{request.folder} does not look like GTZAN, which has a folder of clips for each of "
            f"{', '.join(GENRES)}."
        )
    study = replace(study, songs=usable)
    summary = f"{len(usable):,} clips in {len(genres)} genres."
    if unknown_count := sum(not song.artist for song in usable):
        summary += f" No artist is known for {unknown_count:,} of them."
    if not study.knows_artists:
        summary += (
            " So artists cannot be kept apart, and every figure is leaky. "
            "GTZAN comes with no list of artists: give one with --artists."
        )
    elif unknown_count:
        summary += " Such a clip counts as by an artist of its own."
    if request.quick:
        summary += " This is a quick run, whose figures are not to be compared with the papers'."
    report.note(summary)
    return study


def _tables(request: Request, study: Study, noise: Noise) -> Iterator[Table]:
    if request.wants("a"):
        yield from paper_a_tables(study, request.out)
    if request.wants("b", "tabular"):
        yield from tabular_tables(study, request.out)
    if request.wants("b", "transformer"):
        yield from transformer_tables(study, noise, request.steps, request.out)


def _print(table: Table, report: Report) -> None:
    for row in table.rows:
        report.row(_record(table, row), {})
    headings = ["", "PAPER", *(protocol.value.upper() for protocol in table.rows[0].scores)]
    lines = [headings, *map(_cells, table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    for line in ["", table.title, *aligned, *table.notes]:
        report.section(line)


def _cells(row: Row) -> list[str]:
    published = "" if row.published is None else f"{100 * row.published:.1f}{'*' * row.differs}"
    return [row.name, published.rjust(4), *map(str, row.scores.values())]


def _record(table: Table, row: Row) -> dict[str, object]:
    return {
        "table": table.name,
        "row": row.name,
        "paper": row.published,
        "differs": row.differs,
        "genres": row.genres,
        "ours": {protocol.value: asdict(score) for protocol, score in row.scores.items()},
        "notes": table.notes,
    }
