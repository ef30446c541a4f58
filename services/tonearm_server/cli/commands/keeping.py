"""Commands that fill a catalogue and look after it."""

from pathlib import Path
from typing import Any

import click

from tonearm_server.cli.commands.declaring import (
    ANY_PATH,
    parallel_option,
    run_work,
    targeted,
)


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=ANY_PATH)
@click.option(
    "--from",
    "table",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table of paths or URLs, perhaps with id, version, artist, title and album.",
)
@click.option("--track-id", "--id", help="The id of a single file, in place of its absolute path.")
@click.option("--artist", help="In place of the files' own tags.")
@click.option("--title", help="In place of the files' own tags.")
@click.option("--album", help="In place of the files' own tags.")
@click.option("--prune", is_flag=True, help="Also remove the folders' tracks whose files are gone.")
@parallel_option
@targeted
def add(paths: list[Path], table: Path | None, prune: bool, parallel: int, **options: Any) -> None:
    """Add files and folders to the catalogue, passing over those that have not changed."""
    from tonearm.sources import as_text
    from tonearm_server.cli.adding import AddPlan, add_tracks

    named = {name: options.pop(name) for name in ("track_id", "artist", "title", "album")}
    given = {name: as_text(text) for name, text in named.items() if text is not None}
    if bool(paths) == bool(table):
        raise click.UsageError("Give either files and folders, or --from TABLE.")
    if "track_id" in given and (len(paths) != 1 or paths[0].is_dir()):
        raise click.UsageError("--track-id names one track, so give one file.")
    if prune and table:
        raise click.UsageError("--prune works on folders, and not with --from.")
    run_work(options, add_tracks, AddPlan(paths, table, given, prune, parallel), needs="jobs")


@click.command()
@click.argument("old")
@click.argument("new")
@targeted
def move(old: str, new: str, **target: Any) -> None:
    """Rename a track, or all the tracks of a folder that is now elsewhere. Reads no audio."""
    from tonearm_server.cli.browsing import move_tracks

    run_work(target, move_tracks, old, new)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@targeted
def remove(ids: list[str], **target: Any) -> None:
    """Remove tracks from the catalogue. Their files are left alone."""
    from tonearm_server.cli.browsing import remove_tracks

    run_work(target, remove_tracks, ids, needs="jobs")


@click.command()
@click.option("--csv", "as_csv", is_flag=True, help="Print a table for spreadsheets.")
@targeted
def tracks(as_csv: bool, **target: Any) -> None:
    """List the catalogue."""
    from tonearm_server.cli.browsing import list_tracks

    run_work(target, list_tracks, as_csv)


@click.command()
@click.option(
    "--state",
    multiple=True,
    type=click.Choice(["receiving", "queued", "done", "failed"]),
    help="Only jobs in this state. May be repeated.",
)
@targeted
def jobs(state: list[str], **target: Any) -> None:
    """List the changes of the last 7 days, newest first, with the cause of each failure."""
    from tonearm_server.cli.browsing import list_jobs

    run_work(target, list_jobs, state, needs="jobs")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@targeted
def export(file: Path, **target: Any) -> None:
    """Write the whole catalogue to a file, to back it up or to move it with `import`."""
    from tonearm_server.cli.transferring import export_catalogue

    run_work(target, export_catalogue, file)


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@targeted
def import_(file: Path, **target: Any) -> None:
    """Store the tracks of an exported file, replacing any of the same ids. Needs no audio."""
    from tonearm_server.cli.transferring import import_catalogue

    run_work(target, import_catalogue, file, needs="jobs")
