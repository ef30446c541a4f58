"""Commands that hear audio and store nothing."""

import os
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
from tonearm_server.cli.extras import needing_extra
from tonearm_server.cli.output_files import check_output


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
@model_option
@click.option("--whole-track", is_flag=True, help="Hear up to 20 minutes, in place of excerpts.")
@click.option(
    "--reduce-noise",
    is_flag=True,
    help="Subtract steady noise first. It does not help the shipped models.",
)
@click.option(
    "--plot",
    metavar="OUT.png",
    type=click.Path(path_type=Path),
    help="Draw one file's waveform, mel spectrogram, chromagram and genre over time.",
)
@parallel_option
@targeted
def classify(paths: list[Path], plot: Path | None, parallel: int, **target: Any) -> None:
    """Tell the genre of files and folders, and store nothing."""
    options = {name: target.pop(name) for name in ("whole_track", "reduce_noise")}
    options["model"] = hosted_name(target)
    if plot:
        file = _file_to_plot(paths)
        check_output(plot, ".png", ".pdf", ".svg")
        with needing_extra("plots"):
            from tonearm_server.cli.plotting import classify_and_plot

        run_work(target, classify_and_plot, file, options, plot, needs="classify")
    else:
        from tonearm_server.cli.classifying import classify_files

        run_work(target, classify_files, paths, options, parallel, needs="classify")


def _file_to_plot(paths: list[Path]) -> Path:
    file, *others = paths
    if others:
        raise click.UsageError(f"--plot draws one file, and {len(paths)} were given.")
    if os.path.exists(file) and not os.path.isfile(file):  # a pipe cannot be read twice
        kind = "a folder" if os.path.isdir(file) else "a pipe or a device"
        raise click.UsageError(f"--plot draws one file, and {file} is {kind}.")
    return file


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
