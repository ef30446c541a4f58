"""The services as separate processes on a healthy cluster."""

import asyncio
import hashlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from kafka.admin import ConfigResource

import tonearm
from tests.cluster.deployment import Deployment
from tests.cluster.inspection import ends, is_emptied, shares
from tests.ingest.held_upload import HeldUpload, refusal
from tests.relay.scenarios import read_to_end
from tests.server_process import eventually, run_command
from tonearm.v1.relay_pb2 import Fact

pytestmark = pytest.mark.cluster


def connect(ingest, recommend=None):
    return tonearm.Client(ingest.address, recommend=recommend and recommend.address)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def ending(client, job_id):
    try:
        return client.wait(job_id, timeout=90).state
    except tonearm.TonearmError as error:
        return error.reason


def test_any_replica_answers_for_a_job_and_finds_its_track_at_once(kafka, prefix, services, pieces):
    taker, other = services.add("ingest"), services.add("ingest")
    classify = services.add("classify")
    recommenders = [services.add("recommend", classify_server=classify.address) for _ in range(2)]
    services.wait_until_ready()
    job_ids = []
    with (
        connect(taker) as uploader,
        connect(other, recommenders[0]) as one,
        connect(other, recommenders[1]) as another,
    ):
        for piece in sorted(pieces.iterdir()):
            job_ids.append(uploader.add(piece, track_id=piece.name).job_id)
            for reader in (one, another):
                reader.wait(job_ids[-1])
                assert piece.name in [track.track_id for track in reader.tracks()]
        assert one.similar(pieces / "beat-1.wav", allow_copies=True)[0].track_id == "beat-1.wav"
    with connect(services.add("ingest").wait_until_ready()) as newcomer:
        assert [(job.job_id, job.state) for job in newcomer.jobs()] == [
            (job_id, "done") for job_id in reversed(job_ids)
        ]
    with kafka.admin() as admin:
        eventually(lambda: is_emptied(admin, f"{prefix}.audio"))
    assert [process.terminate() for process in (taker, classify, recommenders[0])] == [0, 0, 0]


def test_two_replicas_share_partitions_that_are_added_while_they_run(
    kafka, prefix, services, pieces
):
    ingest = services.add("ingest")
    replicas = [services.add("classify") for _ in range(2)]
    services.wait_until_ready()
    topic, group = f"{prefix}.audio", f"{prefix}.classify"
    with kafka.admin() as admin, connect(ingest) as client:
        eventually(lambda: shares(admin, group) == [1, 2])
        admin.create_partitions({topic: 6})
        eventually(lambda: shares(admin, group) == [3, 3])

        def add_and_look():
            client.add(pieces / "beat-1.wav").wait(timeout=60)
            return all(ends(admin, topic))

        eventually(add_and_look)
    assert all("Analysed" in replica.log for replica in replicas)


def test_a_poison_file_fails_alone_and_a_fault_of_ours_is_tried_again(
    kafka, prefix, tmp_path, pieces, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("poisoned")), prepend=os.pathsep)
    expected = {
        "crash": "DECODER_FAILED",
        "hang": "DECODER_FAILED",
        "bug": "INTERNAL",
        "fluke": "done",
        "sound": "done",
    }
    audio = (pieces / "beat-1.wav").read_bytes()
    settings = {"kafka_prefix": prefix, "kafka_partitions": 1, "analysis_seconds": 2, "workers": 2}
    with Deployment(tmp_path, kafka.bootstrap, **settings) as services:
        server = services.add().wait_until_ready()
        with connect(server) as client, kafka.admin() as admin:
            jobs = {word: client.add(audio + word.encode(), track_id=word) for word in expected}
            assert {word: ending(client, job.job_id) for word, job in jobs.items()} == expected
            assert [track.track_id for track in client.tracks()] == ["fluke", "sound"]
            eventually(lambda: is_emptied(admin, f"{prefix}.audio"))
    assert server.log.count("process crashed") == 3


def test_without_classify_ingest_pushes_back_and_then_the_job_says_that_it_expired(
    services, pieces
):
    ingest = services.add("ingest", kafka_audio_hours=5 / 3600).wait_until_ready()

    def is_refused():
        with HeldUpload(ingest.address, "more", b"audio") as upload:
            return upload.release().exception() and refusal(upload.call)

    with connect(ingest) as client:
        job = client.add(pieces / "beat-1.wav")
        assert eventually(is_refused) == ("RESOURCE_EXHAUSTED", "BUSY")
        assert ending(client, job.job_id) == "AUDIO_EXPIRED"
        assert client.add(pieces / "beat-1.wav", request_id=job.job_id).state == "queued"


def test_neither_compaction_nor_absence_brings_back_a_removed_track_or_an_old_version(
    kafka, prefix, services, open_relay, pieces
):
    old, new = pieces / "beat-1.wav", pieces / "keys-1.wav"
    server, absent = services.add(), services.add("recommend")
    services.wait_until_ready()

    async def stored_facts():
        async with open_relay() as relay:
            facts = [Fact.FromString(record.value) for record in await read_to_end(relay.analyses)]
        return sorted((fact.track_id, fact.WhichOneof("subject")) for fact in facts)

    with connect(server, absent) as client, kafka.admin() as admin:
        eager = {"segment.ms": 200, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 0}
        configs = {name: str(value) for name, value in eager.items()}
        admin.alter_configs([ConfigResource("TOPIC", f"{prefix}.analyses", configs)])
        for track_id in ("removed", "replaced"):
            client.add(old, track_id=track_id, artist="typed").wait()
        assert len(list(client.tracks())) == 2
        absent.kill()

        # The older changes are written last, and the last write is what compaction keeps.
        with (
            HeldUpload(server.address, "removed", old.read_bytes()) as first,
            HeldUpload(server.address, "replaced", old.read_bytes()) as second,
        ):
            slow = [first.wait_until_begun(), second.wait_until_begun()]
            client.remove("removed").wait()
            client.add(new, track_id="replaced").wait()
            for upload in slow:
                client.wait(upload.release().result().job_id)

        def is_compacted():
            client.remove("filler")  # the segment being written is never compacted
            return [fact for fact in asyncio.run(stored_facts()) if fact[0] != "filler"] == [
                ("removed", "removal"),
                ("replaced", "analysis"),
                ("replaced", "artist"),
            ]

        eventually(is_compacted)

    for replica in (absent.start(), services.add("recommend"), server):
        # A new client asks for no position, so it sees what the replica has when it is ready.
        with connect(replica.wait_until_ready()) as client:
            tracks = [(track.track_id, track.sha256, track.artist) for track in client.tracks()]
        assert tracks == [("replaced", sha256(new), "typed")]


def test_a_catalogue_moves_to_a_cluster_and_back_unchanged(services, pieces, tmp_path):
    cluster = ("--server", services.add().address)
    home, restored = ("--data", tmp_path / "home"), ("--data", tmp_path / "restored")

    def succeed(*arguments):
        result = run_command(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    succeed("add", pieces, "--workers", 1, *home)
    services.wait_until_ready()
    for source, target in ((home, cluster), (cluster, restored)):
        succeed("export", tmp_path / "catalogue.jsonl.gz", *source)
        succeed("import", tmp_path / "catalogue.jsonl.gz", *target)
    for question in (["tracks"], ["similar", pieces / "beat-1.wav"]):
        answers = {succeed(*question, "--json", *place) for place in (home, cluster, restored)}
        assert len(answers) == 1
        assert len(answers.pop().splitlines()) >= 5


def test_run_cluster_does_as_it_prints_and_leaves_nothing_after_ctrl_c():
    command = [sys.executable, "-m", "tests.cluster.run"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as run:
        try:
            guide = ""
            while "Ctrl-C" not in guide:
                line = run.stdout.readline()
                assert line, guide
                guide += line
            variables = dict(re.findall(r"export (\w+)=(\S+)", guide))
            for arguments in re.findall(r"tonearm ((?:add|tracks|similar).*)", guide):
                result = run_command(*arguments.split(), **variables)
                assert result.returncode == 0, result.stderr
            assert "beat-2.wav" in result.stdout
            children = psutil.Process(run.pid).children()
        finally:
            run.send_signal(signal.SIGINT)
    assert run.returncode == 0
    assert not any(child.is_running() for child in children)
    assert not Path(re.search(r"logs are in (\S+)\.", guide)[1]).exists()
