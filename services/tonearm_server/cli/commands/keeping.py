"""Commands that fill a catalogue and look after it."""

from pathlib import Path
from typing import Any

import click

from tonearm_server.cli.commands.declaring import ANY_PATH, parallel_option, run_work, targeted
from tonearm_server.cli.commands.filtering import (
    filter_options,
    m3u_option,
    parse_labels,
    take_filters,
)

_FIELDS = ("artist", "title", "album", "genre")  # the SDK's, which `--help` must not import
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=ANY_PATH)
@click.option(
    "--from",
    "table",
    type=_FILE,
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
    from tonearm_server.cli.changing import move_tracks

    run_work(target, move_tracks, old, new)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@targeted
def remove(ids: list[str], **target: Any) -> None:
    """Remove tracks from the catalogue. Their files are left alone."""
    from tonearm_server.cli.changing import remove_tracks

    run_work(target, remove_tracks, ids, needs="jobs")


@click.command()
@click.option("--csv", "as_csv", is_flag=True, help="Print a table for spreadsheets.")
@m3u_option
@filter_options
@targeted
def tracks(as_csv: bool, as_m3u: bool, **options: Any) -> None:
    """List the catalogue, or the tracks that pass some filters."""
    from tonearm_server.cli.browsing import list_tracks

    run_work(options, list_tracks, take_filters(options), as_csv, as_m3u)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--from",
    "table",
    type=_FILE,
    help="A table of id or path, with artist, title, album or genre. Other columns are labels.",
)
@click.option("--artist")
@click.option("--title")
@click.option("--album")
@click.option("--genre", help="A correction, which stands in for the model's genre.")
@click.option(
    "--label", multiple=True, metavar="KEY=VALUE", help="Your own. KEY= removes one. Repeatable."
)
@click.option(
    "--clear",
    multiple=True,
    type=click.Choice(_FIELDS),
    help="Go back to the file's tag, or to the model's genre. Repeatable.",
)
@targeted
def edit(ids: list[str], table: Path | None, label: list[str], **options: Any) -> None:
    """Set tracks' metadata, labels and corrected genres. Their files are left alone."""
    from tonearm.sources import as_text
    from tonearm_server.cli.editing import edit_from_table, edit_named

    texts = {name: options.pop(name) for name in _FIELDS}
    fields: dict[str, Any] = {name: as_text(one) for name, one in texts.items() if one is not None}
    lists = {"labels": parse_labels(list(map(as_text, label))), "clear": options.pop("clear")}
    fields |= {name: given for name, given in lists.items() if given}
    if (ids or fields) if table else not (ids and fields):
        raise click.UsageError("Give either ids and what to set, such as --genre, or --from TABLE.")
    if table:
        run_work(options, edit_from_table, table)
    else:
        run_work(options, edit_named, ids, fields)


@click.command()
@click.option("--after", "cursor", default="", help="The cursor of the last change that you have.")
@click.option("--follow", is_flag=True, help="Go on waiting for changes.")
@targeted
def changes(cursor: str, follow: bool, **target: Any) -> None:
    """List the tracks that have changed, to keep a mirror of the catalogue."""
    from tonearm.sources import as_text
    from tonearm_server.cli.browsing import list_changes

    run_work(target, list_changes, as_text(cursor), follow)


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
@click.argument("file", type=_FILE)
@targeted
def import_(file: Path, **target: Any) -> None:
    """Store the tracks of an exported file, replacing any of the same ids. Needs no audio."""
    from tonearm_server.cli.transferring import import_catalogue

    run_work(target, import_catalogue, file, needs="jobs")
