import pytest

from tonearm_server.audio.decoding import read_recording


@pytest.fixture
def read(tmp_path):
    def read_bytes(content, **options):
        (file := tmp_path / "false-extension.txt").write_bytes(content)
        return read_recording(file, **options)

    return read_bytes
