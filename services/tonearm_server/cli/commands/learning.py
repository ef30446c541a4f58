"""Commands for the user's own genres."""

from pathlib import Path
from typing import Any

import click

from tonearm_server.cli.commands.declaring import (
    own_folder,
    parallel_option,
    run_work,
    tags_option,
    targeted,
)
from tonearm_server.cli.extras import needing_extra


@click.command()
@click.argument("source", metavar="DIR_OR_CSV", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The model's folder.")
@tags_option
@parallel_option
@targeted
def train(source: Path, out: Path, tags: bool, parallel: int, **target: Any) -> None:
    """Learn your own genres from a folder for each, a table of path and genre, or genre tags."""
    with needing_extra():
        from tonearm_server.cli.own_models import train_model

    run_work(target, train_model, source, out, tags, target["models"], parallel, needs="classify")


@click.command()
@click.option(
    "--model", required=True, help="transformer, svm, knn, or a folder from `tonearm train`."
)
@targeted
def relabel(model: str, **target: Any) -> None:
    """Give the catalogue, and all later adds, another model's genres. Needs no audio."""
    from tonearm_server.cli.changing import relabel_catalogue

    run_work(target, relabel_catalogue, own_folder(model) or model, needs="jobs")
