"""The commands' names, arguments and help. Their work is imported only when it is asked for."""

import os
import sys

import click

from tonearm_server.cli.commands import (
    analysing,
    keeping,
    learning,
    picturing,
    recommending,
    reproducing,
    serving,
)
from tonearm_server.faults import SetupError

_MODULES = (analysing, keeping, learning, picturing, recommending, reproducing, serving)


@click.group(
    commands=[
        one
        for module in _MODULES
        for one in vars(module).values()
        if isinstance(one, click.Command)
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="tonearm")
def tonearm() -> None:
    """Genres and sound-alike tracks for a music catalogue, from the audio alone.

    Commands work on a data folder (--data), or against a server (--server). Every setting is also
    a variable: --token-file is TONEARM_TOKEN_FILE.
    """


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its errors reach the user as ours
    try:
        tonearm(prog_name="tonearm")
    except SetupError as error:
        sys.exit(f"Error: {error}")
