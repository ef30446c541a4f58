import shutil
from dataclasses import replace

import numpy as np
import pytest

from tonearm_server.faults import SetupError
from tonearm_server.models.folder import ModelFolder
from tonearm_server.models.manifest import ARRAYS, SHIPPED, digest, read_manifest


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "transformer", tmp_path / "model")


def test_arrays_that_cannot_be_read_are_refused_with_the_cause(folder):
    (folder / ARRAYS).unlink()
    (folder / ARRAYS).mkdir()
    with pytest.raises(SetupError, match="no usable arrays"):
        ModelFolder.load(folder)


def test_arrays_that_were_damaged_before_the_manifest_was_written_are_refused(folder):
    np.savez_compressed(file := folder / ARRAYS, weights=np.arange(1000))
    content = file.read_bytes()
    file.write_bytes(content[:61] + b"\xff" * 20 + content[81:])
    replace(read_manifest(folder), version=digest([file])).write(folder)
    with pytest.raises(SetupError, match="no usable arrays"):
        ModelFolder.load(folder)
