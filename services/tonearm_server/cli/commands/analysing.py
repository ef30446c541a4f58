"""Commands that hear audio and store nothing."""

from pathlib import Path
from typing import Any

import click

from tonearm_server.cli.commands.declaring import (
    ANY_PATH,
    hosted_name,
    model_option,
    parallel_option,
    run_work,
    targeted,
)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
@model_option
@click.option("--whole-track", is_flag=True, help="Hear up to 20 minutes, in place of excerpts.")
@click.option(
    "--reduce-noise",
    is_flag=True,
    help="Subtract steady noise first. It does not help the shipped models.",
)
@parallel_option
@targeted
def classify(paths: list[Path], parallel: int, **target: Any) -> None:
    """Tell the genre of files and folders, and store nothing."""
    from tonearm_server.cli.classifying import classify_files

    options = {name: target.pop(name) for name in ("whole_track", "reduce_noise")}
    run_work(
        target,
        classify_files,
        paths,
        options | {"model": hosted_name(target)},
        parallel,
        needs="classify",
    )


@click.command()
@click.argument("file", metavar="FILE_OR_-")
@model_option
@click.option("--pcm", type=click.Choice(["s16le", "f32le"]), help="The input is raw samples.")
@click.option(
    "--rate",
    default=44_100,
    show_default=True,
    type=click.IntRange(1, 10**7),
    help="Of raw samples.",
)
@click.option(
    "--channels", default=2, show_default=True, type=click.IntRange(1, 1000), help="Of raw samples."
)
@targeted
def listen(file: str, pcm: str | None, rate: int, channels: int, **target: Any) -> None:
    """Tell the genre over time, of a long file or of a live stream on standard input."""
    from tonearm import Pcm
    from tonearm_server.cli.classifying import listen_to

    raw = Pcm(rate, channels, is_float=pcm == "f32le") if pcm else None
    run_work(target, listen_to, file, hosted_name(target), raw, needs="classify")
