"""Commands that find tracks by their sound."""

from typing import Any

import click

from tonearm_server.cli.commands.declaring import run_work, targeted


@click.command()
@click.argument("seeds", metavar="ID_OR_FILE...", nargs=-1, required=True)
@click.option("--count", default=10, show_default=True, type=click.IntRange(1, 1000))
@click.option(
    "--ranking",
    default="blend",
    show_default=True,
    type=click.Choice(["blend", "timbre"]),
    help="Style and timbre together, or plain KL divergence on MFCCs.",
)
@targeted
def similar(seeds: list[str], count: int, ranking: str, **target: Any) -> None:
    """List the tracks that sound most like each track or file."""
    from tonearm_server.cli.browsing import list_similar

    run_work(target, list_similar, seeds, count, ranking)
