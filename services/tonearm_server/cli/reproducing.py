"""`tonearm reproduce`: finds GTZAN's clips and artists, runs the papers and prints the tables."""

import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from platformdirs import user_cache_path

from tonearm_server.cli import track_table
from tonearm_server.cli.report import Report
from tonearm_server.cli.tables import read_table
from tonearm_server.cli.walking import find_audio
from tonearm_server.faults import Fault, SetupError
from tonearm_server.names import genre_key
from tonearm_server.training.papers.cache import Cache
from tonearm_server.training.papers.findings import Row, Table
from tonearm_server.training.papers.noisy_pieces import Noise
from tonearm_server.training.papers.paper_a import paper_a_tables
from tonearm_server.training.papers.paper_b_tabular import tabular_tables
from tonearm_server.training.papers.paper_b_transformer import transformer_tables
from tonearm_server.training.papers.songs import GENRES, Song, fault_of
from tonearm_server.training.papers.study import Study

_ARTIST_COLUMNS = {
    "path": ("path", "clip", "name", *track_table.COLUMNS["location"]),
    "artist": track_table.COLUMNS["artist"],
}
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
    songs = _with_artists(_find_songs(request.folder, report), request)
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
    unknown_count = sum(not song.artist for song in usable)
    summary = f"{len(usable)} clips in {len(genres)} genres."
    if not study.knows_artists:
        summary += (
            f" Artists cannot be kept apart, as {unknown_count} clips have none, so every figure "
            "is leaky. GTZAN comes with no list of artists: give one with --artists."
        )
    elif unknown_count:
        summary += f" The {unknown_count} with no known artist each count as by an artist apart."
    if request.quick:
        summary += " This is a quick run, whose figures are not to be compared with the papers'."
    report.note(summary)
    return study


def _find_songs(folder: Path, report: Report) -> list[Song]:
    """Genre folders may lie at any depth. A clip that is there twice would leak, so counts once."""
    songs: dict[tuple[str, str], Song] = {}
    files = find_audio([folder], report).files
    for path in map(Path, files):
        if (genre := genre_key(path.parent.name)) in GENRES:
            songs.setdefault((genre, _clip_name(path.name)), Song(path, genre))
    if songs and (left_count := len(files) - len(songs)):
        report.note(f"Passed over {left_count} files that repeat a clip or are in no GTZAN genre.")
    return [songs[key] for key in sorted(songs)]


def _with_artists(songs: list[Song], request: Request) -> list[Song]:
    table = request.artists or request.folder / "labels.csv"
    if not songs or not table.is_file():
        return songs
    required = ["path", "artist"] if request.artists else ["path"]
    artists: dict[str, str] = {}
    for row in read_table(table, _ARTIST_COLUMNS, required):
        if row.cells.keys() == _ARTIST_COLUMNS.keys():
            name, artist = _clip_name(row.cells["path"]), row.cells["artist"]
            if row.problem:
                raise SetupError(f"Line {row.line_number} of {table} {row.problem}")
            if artists.setdefault(name, artist).casefold() != artist.casefold():
                raise SetupError(f"{table} gives two artists for {name}. Remove one.")
    songs = [replace(song, artist=artists.get(_clip_name(song.path.name), "")) for song in songs]
    if request.artists and not any(song.artist for song in songs):
        example = _clip_name(songs[0].path.name)
        raise SetupError(f"{table} gives no artist for any of these clips, such as {example}.")
    return songs


def _clip_name(path: str) -> str:
    """`genres/jazz/jazz.00054.au` is `jazz.00054`."""
    return re.sub(r"^.*[/\\]|\.[a-z]\w*$", "", path.casefold())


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
