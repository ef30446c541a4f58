"""What the commands' declarations share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tonearm_server.cli.options import EMBEDDED_SETTINGS, Command, Target, options_for, target_from
from tonearm_server.runtime.settings import Settings

ANY_PATH = click.Path(readable=False, path_type=Path)  # one bad path must not stop the others
model_option = click.option(
    "--model",
    envvar="TONEARM_MODEL",
    help="transformer (the default), svm, knn, or a folder from `tonearm train`.",
)
tags_option = click.option(
    "--tags", is_flag=True, help="Go by the files' genre tags, and not by their folders."
)
parallel_option = click.option(
    "--parallel",
    envvar="TONEARM_PARALLEL",
    default=16,
    show_default=True,
    type=click.IntRange(1, 1000),
    help="Files in hand at a time. Raise it to fill a large cluster.",
)


def targeted(command: Command) -> Command:
    return options_for(Settings, EMBEDDED_SETTINGS)(options_for(Target)(command))


def own_folder(model: str) -> Path | None:
    return Path(model) if Path(model, "manifest.json").exists() or os.sep in model else None


def hosted_name(target: dict[str, Any]) -> str | None:
    """Turn --model into a name. The embedded server hosts a folder; another must already."""
    from tonearm.sources import as_text

    model: str | None = target.pop("model")
    if model and (folder := own_folder(model)):
        target["model"] = (folder,)
        return folder.resolve().name
    return model and as_text(model)


def run_work(
    target: dict[str, Any], work: Callable[..., Any], *arguments: Any, **needs: Any
) -> None:
    from tonearm_server.cli.running import run

    sys.exit(run(target_from(target), work, *arguments, **needs))
