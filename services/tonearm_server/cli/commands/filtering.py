"""The options of commands that list tracks."""

from collections.abc import Sequence
from typing import Any

import click

from tonearm_server.cli.options import Command

_FILTERS = {
    "genres": ("--genre", "GENRE", "Only this genre. Repeat it for any of several."),
    "tags": ("--tag", "TAG", "Only tracks with this among their five strongest tags. Repeatable."),
    "artists": ("--artist", "NAME", "Only this artist. Repeat it for any of several."),
    "labels": ("--label", "KEY=VALUE", "Only tracks with this label of yours. Repeatable."),
    "exclude_ids": ("--exclude", "ID", "Leave out this track. Repeatable."),
    "exclude_artists": ("--exclude-artist", "NAME", "Leave out this artist. Repeatable."),
}

m3u_option = click.option("--m3u", "as_m3u", is_flag=True, help="Print a playlist for a player.")


def filter_options(command: Command) -> Command:
    for name, (flag, metavar, text) in reversed(_FILTERS.items()):
        command = click.option(flag, name, multiple=True, metavar=metavar, help=text)(command)
    return command


def take_filters(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the filters from a command's options, and return them as the SDK takes them."""
    from tonearm.sources import as_text
    from tonearm_server.cli.track_names import ids_meant

    given = click.get_current_context().params
    if sum(given.get(one, False) for one in ("json", "as_m3u", "as_csv")) > 1:
        raise click.UsageError("Choose one format to print.")
    excluded = [one for name in options["exclude_ids"] for one in ids_meant(name)]
    filters: dict[str, Any] = {name: list(map(as_text, options.pop(name))) for name in _FILTERS}
    return filters | {"exclude_ids": excluded, "labels": parse_labels(filters["labels"])}


def parse_labels(pairs: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise click.UsageError(f"--label takes KEY=VALUE, and not {pair!r}.")
        if labels.setdefault(key, value) != value:
            raise click.UsageError(f"A label has one value, and {key!r} is given two.")
    return labels
