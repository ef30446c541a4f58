import shutil

import pytest

from tests.manual import ROOT, Shell, commands
from tests.server_process import json_lines, run_command

pytestmark = pytest.mark.cluster


def test_the_commands_of_the_kafka_page_succeed(kafka, prefix, pieces, tmp_path):
    shutil.copytree(pieces, tmp_path / "music")
    serving, moving = commands(ROOT / "docs/kafka.md")
    stand_ins = {"kafka-1:9092,kafka-2:9092,kafka-3:9092": kafka.bootstrap}
    with Shell(
        tmp_path, stand_ins, TONEARM_KAFKA_PREFIX=prefix, TONEARM_KAFKA_PARTITIONS="1"
    ) as shell:
        for command in serving:
            shell.type(command)
        for command in moving:
            port = "50051" if "--ingest-server" in command else "50053"
            if command.endswith("export catalogue.jsonl.gz --data FOLDER"):
                shell.type("tonearm add music/keys-1.wav --id moved --data FOLDER")
            shell.type(command.replace("HOST:PORT", f"127.0.0.1:{port}"))
    assert len(json_lines(run_command("tracks", "--data", tmp_path / "FOLDER", "--json"))) == 7
