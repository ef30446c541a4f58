"""`tonearm train`."""

import asyncio
from dataclasses import asdict
from pathlib import Path

import numpy as np

from tonearm import AsyncClient
from tonearm_server.cli.labelled_analyses import analyse_labelled
from tonearm_server.cli.labelled_files import labelled_files
from tonearm_server.cli.report import Report
from tonearm_server.cli.wording import counted, stated_accuracy
from tonearm_server.faults import SetupError
from tonearm_server.models.folder import ModelFolder
from tonearm_server.models.manifest import ENCODER, SHIPPED, head_folders, read_manifest
from tonearm_server.models.own_genres import Example, train_own_genres


async def train_model(
    client: AsyncClient,
    report: Report,
    source: Path,
    out: Path,
    by_tags: bool,
    models: Path | None,
    parallel: int,
) -> None:
    head_folders(models or SHIPPED, [out])  # a name that is taken is refused before the work
    if not _may_be_written(out):
        raise SetupError(f"{out} exists and is not a genre model. Give another --out.")
    encoder = ModelFolder.load((models or SHIPPED) / ENCODER)
    files = labelled_files(source, report, by_tags=by_tags)
    recordings = await analyse_labelled(
        client, report, files, parallel, required_encoder=encoder.manifest.version
    )
    examples = [
        Example(one.genre, one.artist, np.frombuffer(one.analysis.embedding, "<f4"))
        for one in recordings
    ]
    try:
        validation = await asyncio.to_thread(train_own_genres, examples, encoder, out)
    except OSError as error:
        raise SetupError(f"Cannot write {out}: {error.strerror}.") from error

    report.row({"model": str(out), **asdict(validation)}, {})
    for result in validation.genres:
        recall = "untested" if result.recall is None else f"{result.recall:.0%}"
        report.row(
            None, {"TRACKS": f"{result.track_count:,}", "RECOGNISED": recall, "GENRE": result.genre}
        )
    report.section(
        f"{stated_accuracy(validation.accuracy, validation.interval)} "
        f"on {counted(validation.tested_count, 'track')}, with artists kept apart."
    )
    for warning in validation.warnings:
        report.note(f"Warning: {warning}")
    report.note(
        f"Saved. Use it with `tonearm classify --model {out}` or `tonearm relabel --model {out}`."
    )


def _may_be_written(out: Path) -> bool:
    """Other programs have a manifest.json too, so its name alone does not make a model."""
    try:
        return read_manifest(out).kind != ENCODER
    except SetupError:
        return not out.exists() or (out.is_dir() and not any(out.iterdir()))
