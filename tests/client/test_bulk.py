import re
import shutil
from urllib.request import urlopen

import tonearm
from tests.server_process import ServerProcess, free_port


def test_a_first_add_asks_about_a_size_only_when_it_has_met_it_before(tmp_path, pieces):
    content = (pieces / "beat-1.wav").read_bytes()
    files = [tmp_path / f"{number}.wav" for number in range(6)]
    for number, file in enumerate(files):
        file.write_bytes(content + bytes(min(number, 4)))
    metrics = f"127.0.0.1:{free_port()}"
    with (
        ServerProcess(tmp_path / "data", metrics_listen=metrics) as server,
        tonearm.Client(server.address) as client,
    ):
        assert {one.status for one in client.add_many(files, parallel=1)} == {"added"}
        with urlopen(f"http://{metrics}") as page:
            calls = re.search(rb'calls_total{method="ListVersions",reason="OK"} (\d+)', page.read())
        # Whether it is empty, the six ids, and the last file's size and then its checksum.
        assert int(calls[1]) == 4
        moved = shutil.move(files[0], tmp_path / "moved.wav")
        assert [one.status for one in client.add_many([moved])] == ["moved"]
