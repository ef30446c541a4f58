"""One set of scenarios, run through both clients against a real server."""

import asyncio
import inspect
import io
import os
import signal
import threading
import uuid

import pytest

import tonearm
from tests.server_process import ServerProcess, free_port


class Driven:
    """Calls an asyncio object as if it blocked."""

    def __init__(self, runner, target):
        self._runner, self._target = runner, target

    def __getattr__(self, name):
        found = getattr(self._target, name)
        if not callable(found):
            return found

        async def call(*args, **kwargs):
            started = found(*args, **kwargs)
            return (
                [item async for item in started] if inspect.isasyncgen(started) else await started
            )

        def run(*args, **kwargs):
            result = self._runner.run(call(*args, **kwargs))
            is_handle = isinstance(result, tonearm.AsyncSubmittedJob)
            return Driven(self._runner, result) if is_handle else result

        return run


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request):
    clients = []
    with asyncio.Runner() as runner:

        def open_client(*args, **kwargs):
            if request.param == "blocking":
                clients.append(tonearm.Client(*args, **kwargs))
            else:
                clients.append(Driven(runner, tonearm.AsyncClient(*args, **kwargs)))
            return clients[-1]

        yield open_client
        for opened in clients:
            opened.close()


@pytest.fixture
def either(connect, server):
    client = connect(server.address)
    yield client
    for track in list(client.tracks()):
        client.remove(track.track_id)


def test_both_clients_have_the_same_methods():
    def public(kind):
        methods = inspect.getmembers(kind, inspect.isfunction)
        return {name: inspect.signature(one).parameters for name, one in methods if name[0] != "_"}

    assert public(tonearm.Client) == public(tonearm.AsyncClient)


def test_a_path_bytes_a_file_and_a_pipe_classify_alike(either, pieces):
    path = pieces / "beat-1.wav"
    expected = either.classify(path)
    assert sum(expected.genres.values()) == pytest.approx(1, abs=1e-4)
    assert next(iter(expected.genres.values())) == expected.confidence
    assert (expected.model, expected.duration_seconds) == ("transformer", 12)

    midway = io.BytesIO(b"skipped" + path.read_bytes())
    midway.seek(7)
    reading, writing = os.pipe()

    def feed():
        with open(writing, "wb") as pipe:
            pipe.write(path.read_bytes())

    threading.Thread(target=feed).start()
    with open(reading, "rb") as pipe:
        for audio in (str(path), path.read_bytes(), midway, pipe):
            assert either.classify(audio) == expected


def test_every_listed_model_answers_under_its_name_and_version(either, pieces):
    models = either.models()
    assert {model.name: model.is_default for model in models} == {
        "transformer": True,
        "svm": False,
        "knn": False,
    }
    for model in models:
        result = either.classify(pieces / "keys-1.wav", model=model.name)
        assert (result.model, result.model_version) == (model.name, model.version)
        assert set(result.genres) == set(model.genres)


def test_added_tracks_are_found_by_id_and_by_audio_until_removed(either, pieces):
    for path in pieces.iterdir():
        either.add(path, track_id=path.stem).wait()
    matches = either.similar("beat-1", count=3)
    assert matches[0].track_id == "beat-2"
    assert [match.distance for match in matches] == sorted(match.distance for match in matches)
    by_audio = either.similar(pieces / "beat-1.wav", count=4, allow_copies=True)
    assert by_audio[0].track_id == "beat-1"
    assert by_audio[1:] == matches == either.similar(pieces / "beat-1.wav", count=3)

    either.remove("beat-2")
    assert len(remaining := either.similar("beat-1")) == 4
    assert "beat-2" not in {match.track_id for match in remaining}
    assert [track.track_id for track in either.tracks(id_prefix="k")] == ["keys-1", "keys-2"]


def test_given_metadata_survives_a_new_upload_but_not_a_removal(either, pieces):
    either.add(pieces / "beat-1.wav", track_id="42", artist="Given", title="First").wait()
    either.add(pieces / "keys-1.wav", track_id="42", title="", version="v2").wait()
    track = either.track("42")
    assert (track.artist, track.title, track.version) == ("Given", "", "v2")
    assert track.genres == either.classify(pieces / "keys-1.wav").genres
    either.remove("42")
    either.add(pieces / "keys-1.wav", track_id="42").wait()
    assert either.track("42").artist == ""


def test_a_failed_add_changes_nothing_and_its_job_says_why(either, pieces):
    either.add(pieces / "beat-1.wav", track_id="42").wait()
    before = either.track("42")
    job = either.add(b"plain text" * 100, track_id="42", artist="Never")
    with pytest.raises(tonearm.AudioError) as raised:
        job.wait()
    assert raised.value.reason == either.job(job.job_id).error.reason == "NOT_AUDIO"
    assert next(iter(either.jobs(states=["failed"]))).job_id == job.job_id
    assert either.track("42") == before


@pytest.mark.parametrize(
    ("call", "kind", "reason"),
    [
        (lambda c: c.classify(b""), tonearm.AudioError, "EMPTY"),
        (lambda c: c.classify("no/such/file.mp3"), tonearm.AudioError, "UNREADABLE"),
        (lambda c: c.similar(b"text" * 1_000_000), tonearm.AudioError, "NOT_AUDIO"),
        (lambda c: c.classify(bytes(9 << 20), model="x"), tonearm.NotFoundError, "UNKNOWN_MODEL"),
        (lambda c: c.similar("nobody"), tonearm.NotFoundError, "UNKNOWN_TRACK"),
        (lambda c: c.wait(uuid.uuid4().hex), tonearm.NotFoundError, "UNKNOWN_JOB"),
        (lambda c: c.add(b"no id"), tonearm.InvalidRequestError, "INVALID_REQUEST"),
        (lambda c: c.similar("x", count=1001), tonearm.InvalidRequestError, "INVALID_REQUEST"),
    ],
)
def test_each_failure_has_its_class_and_reason(either, call, kind, reason):
    with pytest.raises(kind) as raised:
        call(either)
    assert raised.value.reason == reason


def test_a_file_that_fails_midway_is_reported_as_such(either):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError(5, "Input/output error")
            return super().read(size)

    with pytest.raises(tonearm.AudioError, match="Input/output error"):
        either.add(Failing(bytes(3 << 20)), track_id="half")


def test_a_server_that_does_not_answer_meets_the_deadline(either, server):
    either.models()
    server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(tonearm.DeadlineError):
            either.models(timeout=0.2)
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_an_unreachable_server_is_named(connect):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(tonearm.UnavailableError, match=address):
        connect(address, outage_seconds=0.2).models()


def test_a_large_upload_is_retried_across_a_restart(connect, tmp_path, pieces):
    padded = (pieces / "beat-1.wav").read_bytes() + bytes(6 << 20)
    with ServerProcess(tmp_path / "data") as server:
        client = connect(server.address)
        client.models()
        server.kill()
        server.start()
        client.add(padded, track_id="large").wait()
        assert client.track("large").size_bytes == len(padded)


def test_add_many_keeps_the_order_lets_a_bad_file_fail_alone_and_resumes(either, pieces):
    def tracks():
        yield "missing.mp3"
        yield from sorted(pieces.iterdir())
        yield tonearm.NewTrack((pieces / "keys-1.wav").as_uri(), track_id="url", title="Given")

    first = list(either.add_many(tracks(), parallel=3))
    assert [one.status for one in first] == ["failed"] + ["added"] * 7
    assert first[0].error.reason == "UNREADABLE"
    assert [one.track_id for one in first[1:-1]] == sorted(map(str, pieces.iterdir()))
    assert first[-1].track.title == "Given"
    assert [one.status for one in either.add_many(tracks())] == ["failed"] + ["unchanged"] * 7


def test_add_many_takes_numbers_as_ids_and_refuses_what_cannot_be_one(either, pieces):
    tracks = [tonearm.NewTrack(pieces / "beat-1.wav", 7, 1), "a\0b", "http://127.0.0.1/get?id=1"]
    first, *others = either.add_many(tracks)
    assert (first.track.track_id, first.track.version) == ("7", "1")
    assert [one.error.reason for one in others] == ["UNREADABLE", "INVALID_REQUEST"]


def test_an_open_file_can_be_used_twice(either, pieces):
    with (pieces / "beat-1.wav").open("rb") as file:
        assert either.classify(file) == either.classify(file)
