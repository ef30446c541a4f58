"""The command that runs both papers."""

import sys
from pathlib import Path
from typing import Any

import click

from tonearm_server.cli.extras import needing_extra

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_NEW_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", metavar="GTZAN_DIR", type=_FOLDER)
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(["a", "b", "tabular", "transformer"]),
    help="Run one paper, or one part of paper B. Can be repeated.",
)
@click.option(
    "--artists",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table of each clip's name and artist. By default, the folder's labels.csv.",
)
@click.option(
    "--noise", type=_FOLDER, help="Recorded noise, a folder a kind. Else it is synthetic."
)
@click.option(
    "--snr-db",
    default=5,
    show_default=True,
    type=click.IntRange(-30, 60),
    help="The music's power over the noise's.",
)
@click.option(
    "--seeds",
    type=click.IntRange(1, 100),
    help="How many splits. By default 20 for paper A, 5 for tabular and 3 for the transformer.",
)
@click.option(
    "--steps", type=click.IntRange(1), help="The transformer's training steps. By default 500."
)
@click.option("--quick", is_flag=True, help="Try it out, with 2 seeds and barely trained models.")
@click.option("--out", type=_NEW_FOLDER, help="A folder for the plots and confusion matrices.")
@click.option(
    "--cache",
    envvar="TONEARM_CACHE",
    type=_NEW_FOLDER,
    help="Where features and results are kept. By default, the user's cache folder.",
)
@click.option("--json", envvar="TONEARM_JSON", is_flag=True, help="Print one JSON object a line.")
def reproduce(**options: Any) -> None:
    """Run both papers' methods on GTZAN, and print our figures beside theirs."""
    with needing_extra("train"):
        from tonearm_server.cli.reproducing import Request, reproduce_papers

    sys.exit(reproduce_papers(Request(**options)))
