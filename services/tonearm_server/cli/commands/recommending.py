"""Commands that find tracks by their sound."""

from typing import Any

import click

from tonearm_server.cli.commands.declaring import run_work, targeted
from tonearm_server.cli.commands.filtering import filter_options, m3u_option, take_filters
from tonearm_server.cli.options import Command


def _search_options(command: Command) -> Command:
    for option in (
        m3u_option,
        filter_options,
        click.option(
            "--ranking",
            default="blend",
            show_default=True,
            type=click.Choice(["blend", "timbre"]),
            help="Style, timbre and genre together, or plain KL divergence on MFCCs.",
        ),
        click.option("--allow-copies", is_flag=True, help="Of a seed, or of another match."),
        click.option(
            "--max-per-artist",
            type=click.IntRange(0, 1000),
            help="0 for no limit.  [default: 3, unless that leaves the list short]",
        ),
        click.option(
            "--avoid", multiple=True, metavar="ID_OR_FILE", help="Steer away from this. Repeatable."
        ),
    ):
        command = option(command)
    return command


def _take_search(options: dict[str, Any]) -> dict[str, Any]:
    names = ("count", "avoid", "max_per_artist", "allow_copies", "ranking")
    return {name: options.pop(name) for name in names} | take_filters(options)


@click.command()
@click.argument("seeds", metavar="ID_OR_FILE...", nargs=-1, required=True)
@click.option("--count", default=10, show_default=True, type=click.IntRange(1, 1000))
@click.option("--each", is_flag=True, help="A list for each seed, in place of one for them all.")
@_search_options
@targeted
def similar(seeds: list[str], each: bool, as_m3u: bool, **options: Any) -> None:
    """List the tracks that sound most like some tracks or files."""
    from tonearm_server.cli.recommending import list_similar

    groups = [[seed] for seed in seeds] if each else [seeds]
    run_work(options, list_similar, groups, _take_search(options), as_m3u)


@click.command()
@click.argument("start", metavar="FROM")
@click.argument("end", metavar="TO")
@click.option(
    "--count", default=12, show_default=True, type=click.IntRange(2, 200), help="With both ends."
)
@_search_options
@targeted
def playlist(start: str, end: str, as_m3u: bool, **options: Any) -> None:
    """List tracks that lead smoothly from one track or file to another."""
    from tonearm_server.cli.recommending import list_playlist

    run_work(options, list_playlist, start, end, _take_search(options), as_m3u)


@click.command()
@m3u_option
@targeted
def duplicates(as_m3u: bool, **target: Any) -> None:
    """List the recordings that the catalogue holds more than once. Nothing is removed."""
    from tonearm_server.cli.recommending import list_duplicates

    run_work(target, list_duplicates, as_m3u)
