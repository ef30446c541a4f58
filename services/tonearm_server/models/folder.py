"""A model folder: a manifest, plain arrays and perhaps an ONNX graph. Nothing is unpickled."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import ArrayLike

from tonearm_server.faults import SetupError
from tonearm_server.gaussian.gaussians import Array
from tonearm_server.models.manifest import ARRAYS, Manifest, digest, read_manifest

GRAPH = "graph.onnx"

_MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest
    arrays: dict[str, Array]

    @classmethod
    def load(cls, path: Path) -> "ModelFolder":
        manifest = read_manifest(path)
        try:
            if _version(path) != manifest.version:
                raise SetupError(f"The model in {path} is damaged. Copy or install it again.")
            with ZipFile(path / ARRAYS) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                    raise ValueError("they are too large")
            with np.load(path / ARRAYS, allow_pickle=False) as arrays:
                return cls(
                    path, manifest, {name: arrays[name].astype(np.float32) for name in arrays}
                )
        except (OSError, ValueError, AttributeError, MemoryError, BadZipFile, zlib.error) as error:
            raise SetupError(f"The model in {path} has no usable arrays: {error}") from error

    @classmethod
    def save(
        cls,
        path: Path,
        arrays: Mapping[str, ArrayLike],
        *,
        kind: str,
        labels: Sequence[str],
        front_end: dict[str, float],
        trained_on: str,
        encoder_version: str = "",
        foreign_tags: Sequence[str] = (),
    ) -> "ModelFolder":
        path.mkdir(parents=True, exist_ok=True)
        plain = {name: np.asarray(array, np.float32) for name, array in arrays.items()}
        np.savez(path / ARRAYS, allow_pickle=False, **plain)
        version = _version(path)
        Manifest(
            kind, version, list(labels), front_end, encoder_version, trained_on, list(foreign_tags)
        ).write(path)
        return cls.load(path)


def _version(path: Path) -> str:
    return digest(file for file in (path / ARRAYS, path / GRAPH) if file.exists())
