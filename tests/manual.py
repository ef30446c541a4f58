"""Reads the examples out of the docs, and types their commands into a shell."""

import re
import subprocess
import sys
from pathlib import Path

from tests.server_process import environment, eventually, free_port

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Commands that need more than a folder of music: what runs them, or what they lack.
ELSEWHERE = {
    r"make test$": "the suite itself",
    r"pip install": "tests/test_installs.py; `make test-real` installs the extras",
    r"make model": "tests/training/test_rebuilding.py runs its module on a few clips",
    r"tonearm reproduce": "tests/training/papers/test_reproducing.py, on a few clips",
    r"kubectl (apply|label) ": "tests/k8s/test_api_server.py",
    r"npm ci|TONEARM_SERVER=.* node": "`make test-k8s`, and tests/k8s/test_node_example.py",
    r"make image": "tests/k8s/image_check.py, by `make test-image`",
    r"make bench|\.venv/bin/python -m tests": "not run: it is a benchmark",
    r"podman |kind |kubectl -n ": "not run: it needs a registry or a cluster with nodes",
}


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def commands(page):
    """A list for each block."""
    for language, text in blocks(page, "console", "sh"):
        prompt = r"\$ " if language == "console" else r"(?!#)"
        lines = re.findall(rf"^{prompt}(.+)", text.replace("\\\n", ""), re.MULTILINE)
        yield [line.partition("  #")[0].strip() for line in lines]


def is_elsewhere(command):
    return any(re.match(pattern, command) for pattern in ELSEWHERE)


class Shell:
    """`stand_ins` replace what the docs make up, such as a host's name. Ports become free ones."""

    def __init__(self, home, stand_ins, **variables):
        self._folder, self._servers = home, []
        ports = {port: str(free_port()) for port in ("50051", "50052", "50053", "9464")}
        self._stand_ins = stand_ins | ports | {"0.0.0.0": "127.0.0.1"}
        self._variables = environment(
            HOME=str(home),
            TONEARM_DATA=str(home / "data"),
            TONEARM_LISTEN=f"127.0.0.1:{ports['50051']}",
            TONEARM_WORKERS="1",
            **variables,
        )
        self._variables["PATH"] = f"{Path(sys.executable).parent}:{self._variables['PATH']}"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for server in self._servers:
            server.kill()
            server.wait()

    def type(self, command):
        if is_elsewhere(command):
            return
        pattern = "|".join(map(re.escape, self._stand_ins))
        command = re.sub(pattern, lambda match: self._stand_ins[match[0]], command)
        options = {"cwd": self._folder, "env": self._variables, "text": True}
        if setting := re.fullmatch(r"export (\w+)=(.*)", command):
            self._variables[setting[1]] = setting[2]
        elif command.startswith("cd "):
            self._folder /= command[3:]
        elif command.startswith("tonearm serve"):
            with (log := self._folder / f"server {len(self._servers)}.log").open("w") as file:
                server = subprocess.Popen(["bash", "-c", f"exec {command}"], stderr=file, **options)
            self._servers.append(server)
            eventually(lambda: "Serving" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
        else:
            shell = ["bash", "-o", "pipefail", "-c", command]
            result = subprocess.run(shell, capture_output=True, **options)
            assert result.returncode == 0, f"{command}\n{result.stderr}"
