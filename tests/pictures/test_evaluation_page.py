import csv
import shutil

import pytest

from tests.pictures.browser import HOSTILE
from tests.server_process import eventually, json_lines, run_command

pytestmark = pytest.mark.pages


def test_the_report_shows_the_figures_and_the_users_text_and_plays_a_mistake(
    server, client, pieces, visit, tmp_path
):
    wrong = shutil.copy(pieces / "keys-1.wav", tmp_path / "<img src=x> #1.wav")
    heard = {file: list(client.classify(file).genres) for file in (wrong, pieces / "beat-1.wav")}
    with (table := tmp_path / "<b>labels.csv").open("w", encoding="utf-8", newline="") as rows:
        csv.writer(rows).writerows(
            [
                ("path", "genre", "artist"),
                (wrong, heard[wrong][-1], HOSTILE),
                (pieces / "beat-1.wav", heard[pieces / "beat-1.wav"][0], "B"),
                (pieces / "riff-1.wav", HOSTILE, "C"),
                ("<img src=y>.wav", "jazz", "D"),
            ]
        )
    result = run_command("evaluate", table, "--json", "--server", server.address, cwd=tmp_path)
    [found] = json_lines(result)
    opened = visit(tmp_path / "evaluation.html")
    assert (len(opened.requests), opened.texts("#accuracy strong")) == (1, ["50.0%"])
    assert "<b>labels.csv" in opened.texts("h1")[0]
    assert opened.texts("#mistakes bdi") == [wrong.name, HOSTILE]
    assert opened.texts("#unknown tbody th") == [HOSTILE]
    assert opened.texts("#failures tbody th") == ["<img src=y>.wav"]
    counts = [count for row in found["confusion"]["counts"] for count in row]
    assert [int(cell or 0) for cell in opened.texts("#confusion td")] == counts
    assert len(opened.texts("#calibration circle")) == len(found["calibration"]["bins"])

    opened.page.click("audio", position={"x": 20, "y": 16})
    eventually(lambda: opened.page.evaluate("document.querySelector('audio').currentTime") > 0, 20)
