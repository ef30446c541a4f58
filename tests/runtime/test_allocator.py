import platform

import numpy as np
import pytest

from tests.audio.encoding import encode
from tests.server_process import eventually
from tonearm_server.audio.synthetic import STYLES, compose


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_an_idle_worker_gives_back_what_a_long_track_took(server, client):
    tune = compose(STYLES["beat"], seed=1, seconds=6)
    (worker,) = server.workers()
    client.classify(encode(tune, "wav", "pcm_s16le", rate=16_000, layout="mono"))
    before = worker.memory_info().rss
    long = encode(np.tile(tune, 40), "wav", "pcm_s16le", rate=16_000, layout="mono")
    assert client.classify(long, whole_track=True).duration_seconds == pytest.approx(240)
    eventually(lambda: worker.memory_info().rss < before + 20_000_000)
