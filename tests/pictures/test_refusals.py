"""These come before any work, and need no extra."""

import subprocess
import sys

import pytest

from tests.server_process import environment, run_command

WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["librosa", "matplotlib", "plotly"]))
from tonearm_server.cli.commands import main
main()
"""


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("classify a.wav b.wav --plot a.png", 2, "one file, and 2 were given"),
        ("classify . --plot a.png", 2, "is a folder"),
        ("classify a.wav --plot b.wav", 1, "must end in .png"),
        ("classify a.wav --plot nowhere/a.png", 1, "Cannot write nowhere/a.png"),
        ("map --data data --out folder.html", 1, "It is a folder"),
    ],
)
def test_what_cannot_be_drawn_or_written_is_refused(tmp_path, arguments, status, cause):
    (folder := tmp_path / "folder.html").mkdir()
    result = run_command(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("arguments", ["classify a.wav --plot a.png", "map --data data"])
def test_a_missing_extra_is_named_with_its_install_command(tmp_path, arguments):
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA, *arguments.split()]
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=environment()
    )
    assert (result.returncode, result.stderr.endswith("pip install '.[plots]'\n")) == (1, True)
    assert list(tmp_path.iterdir()) == []
