import numpy as np
import pytest

from tonearm_server.faults import SetupError
from tonearm_server.training.papers.cache import Cache, fingerprint

pytestmark = pytest.mark.training


def test_a_result_is_recalled_until_its_file_or_settings_change_or_it_is_damaged(tmp_path):
    numbers = iter(range(10))
    clip = tmp_path / "clip"
    clip.write_bytes(b"first")

    def result(setting):
        cache = Cache(tmp_path / "cache")
        return cache.get("k", [fingerprint(clip), setting], lambda: {"n": np.array(next(numbers))})

    assert [result(setting)["n"] for setting in "aaba"] == [0, 0, 1, 0]
    clip.write_bytes(b"replaced")
    assert result("a")["n"] == 2
    for file in (tmp_path / "cache" / "k").iterdir():
        file.write_bytes(file.read_bytes()[:50])
    assert [result("a")["n"] for _ in range(2)] == [3, 3]


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="Give another --cache"):
        Cache(tmp_path / "file" / "cache").get("k", 1, dict)
