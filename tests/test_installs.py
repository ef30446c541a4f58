"""The ways that users install Tonearm, each in a new environment outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server_process import ServerProcess, environment

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[1]


def output(*command, cwd, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(folder, requirement):
    output(sys.executable, "-m", "venv", folder / "env", cwd=folder)
    output(folder / "env/bin/pip", "install", "--no-compile", requirement, cwd=folder)
    listing = json.loads(output(folder / "env/bin/pip", "list", "--format=json", cwd=folder))
    return folder / "env/bin", {package["name"] for package in listing}


def classify_alone(programs, folder, file):
    """With an empty home, which must stay so: nothing may be downloaded or cached."""
    (home := folder / "home").mkdir()
    line = output(programs / "tonearm", "classify", file, "--json", cwd=folder, HOME=str(home))
    assert not list(home.iterdir())
    return json.loads(line)


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    assert wheel.stat().st_size < 10_000_000
    return install(folder, wheel)


def test_a_wheel_classifies_without_torch(from_wheel, tmp_path, pieces):
    programs, packages = from_wheel
    assert not {"torch", "librosa"} & packages
    assert classify_alone(programs, tmp_path, pieces / "beat-1.wav")["model"] == "transformer"


def test_a_git_url_classifies(tmp_path, pieces):
    programs, _ = install(tmp_path, f"git+{ROOT.as_uri()}")
    assert classify_alone(programs, tmp_path, pieces / "beat-1.wav")["model"] == "transformer"


def test_the_sdk_installs_alone_and_talks_to_the_installed_server(
    from_wheel, tmp_path, pieces, monkeypatch
):
    programs, packages = install(tmp_path, ROOT / "client")
    assert not {"numpy", "av", "onnxruntime", "click"} & packages
    program = """
import sys, tonearm
with tonearm.Client(sys.argv[1]) as client:
    client.add(sys.argv[2], track_id="42").wait()
    print(client.similar(open(sys.argv[2], "rb"), allow_copies=True)[0].track_id)
"""
    monkeypatch.setattr("tests.server_process.COMMAND", [from_wheel[0] / "tonearm"])
    with ServerProcess(tmp_path / "data") as server:
        arguments = ("-c", program, server.address, pieces / "beat-1.wav")
        assert output(programs / "python", *arguments, cwd=tmp_path) == "42\n"
