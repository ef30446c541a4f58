"""Commands that write a page about the user's music."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tonearm_server.cli.commands.declaring import (
    hosted_name,
    model_option,
    parallel_option,
    run_work,
    tags_option,
    targeted,
)
from tonearm_server.cli.extras import needing_extra
from tonearm_server.cli.options import Command
from tonearm_server.cli.output_files import check_output

_PAGE_SUFFIXES = (".html", ".htm")


def _page_option(default: str) -> Callable[[Command], Command]:
    return click.option(
        "--out",
        default=default,
        show_default=True,
        type=click.Path(path_type=Path),
        help="The page to write.",
    )


@click.command()
@click.argument("source", metavar="DIR_OR_CSV", type=click.Path(exists=True, path_type=Path))
@_page_option("evaluation.html")
@model_option
@tags_option
@parallel_option
@targeted
def evaluate(source: Path, out: Path, tags: bool, parallel: int, **target: Any) -> None:
    """Score a model on a folder for each genre, a table of path and genre, or genre tags."""
    check_output(out, *_PAGE_SUFFIXES)
    with needing_extra():
        from tonearm_server.cli.evaluating import evaluate_model

    arguments = (source, out, tags, hosted_name(target), target["models"], parallel)
    run_work(target, evaluate_model, *arguments, needs="classify")


@click.command("map")
@_page_option("map.html")
@targeted
def draw_map(out: Path, **target: Any) -> None:
    """Write a page that shows the catalogue's tracks, placed by sound and coloured by genre."""
    check_output(out, *_PAGE_SUFFIXES)
    with needing_extra("plots"):
        from tonearm_server.cli.mapping import map_catalogue

    run_work(target, map_catalogue, out, target["models"])
