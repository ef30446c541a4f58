"""A command whose input is a pipe that nothing is written to."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import psutil

from tests.server_process import COMMAND, environment
from tonearm_server.models.manifest import SHIPPED


@contextmanager
def waiting_for_audio(tmp_path, *options):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(
        [*COMMAND, "classify", pipe, *options],
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background ignores SIGINT, and its children would too.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            with pipe.open("wb") as writer:  # returns once the command has opened its end
                yield command, writer
        finally:
            command.kill()


def test_one_interrupt_stops_it(tmp_path):
    with waiting_for_audio(tmp_path) as (command, _):
        command.send_signal(signal.SIGINT)
        _, errors = command.communicate(timeout=30)
    assert (command.returncode, errors) == (130, "Stopped. Run the same command again to go on.\n")


def test_own_models_are_checked_by_one_process(tmp_path, pieces):
    models = shutil.copytree(SHIPPED, tmp_path / "models")
    with waiting_for_audio(tmp_path, "--models", models, "--workers=3") as (command, writer):
        assert len(psutil.Process(command.pid).children()) == 1
        writer.write((pieces / "beat-1.wav").read_bytes())
        writer.close()
        rows, _ = command.communicate(timeout=60)
    assert (command.returncode, len(rows.splitlines())) == (0, 2)
