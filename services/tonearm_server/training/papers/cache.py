"""Keeps features and trained results between runs, as plain arrays."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonearm_server.faults import SetupError

Arrays = dict[str, NDArray[Any]]

RECIPE_VERSION = 1  # raise it with any change to what a key's settings compute


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._recipe = [RECIPE_VERSION, version("librosa"), version("scikit-learn")]

    def get(self, kind: str, settings: object, compute: Callable[[], Arrays]) -> Arrays:
        """`settings` is JSON that names all that the result depends on."""
        file = self._folder / kind / f"{digest([self._recipe, settings])}.npz"
        try:
            with file.open("rb") as content, np.load(content) as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            pass  # absent, or cut short by a crash
        arrays = compute()
        partial = file.with_suffix(f".{os.getpid()}.partial")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as out:
                np.savez(out, allow_pickle=False, **arrays)
            partial.replace(file)
        except OSError as error:
            raise SetupError(
                f"Cannot write the cache in {self._folder}: {error.strerror}. Give another --cache."
            ) from error
        return arrays


def digest(settings: object) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:32]


def fingerprint(file: Path) -> list[object]:
    status = file.stat()
    return [str(file.resolve()), status.st_size, status.st_mtime_ns]
