import hashlib

import grpc
import pytest

import tonearm
from tests.ingest.held_upload import HeldUpload, refusal
from tests.server_process import eventually
from tonearm.v1.ingest_pb2 import (
    AddHeader,
    AddRequest,
    ImportTracksRequest,
    Job,
    ListJobsRequest,
    RemoveRequest,
)
from tonearm.v1.ingest_pb2_grpc import IngestStub
from tonearm.v1.track_pb2 import Metadata, PortableTrack


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield IngestStub(channel)


@pytest.fixture(scope="module")
def beat(pieces):
    return (pieces / "beat-1.wav").read_bytes()


@pytest.fixture(scope="module")
def keys(pieces):
    return (pieces / "keys-1.wav").read_bytes()


@pytest.fixture(scope="module")
def analysis(server, beat):
    with tonearm.Client(server.address) as client:
        client.add(beat, track_id="exported").wait()
        return next(one for one in client.export_tracks() if one.track_id == "exported").analysis


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def stored(client, prefix):
    return [track.sha256 for track in client.tracks(id_prefix=prefix)]


@pytest.mark.parametrize(
    ("claimed", "expected"),
    [("0" * 64, ("DATA_LOSS", "CHECKSUM_MISMATCH")), ("", ("ABORTED", "UPLOAD_ABANDONED"))],
)
def test_an_unverified_upload_fails_and_its_retry_succeeds(server, client, beat, claimed, expected):
    track_id = expected[1]
    with HeldUpload(server.address, track_id, beat, sha256=claimed) as upload:
        assert refusal(upload.release()) == expected
    assert eventually(lambda: client.job(upload.job_id).error).reason == expected[1]
    assert stored(client, track_id) == []
    assert client.add(beat, track_id=track_id, request_id=upload.job_id).wait().error is None
    assert stored(client, track_id) == [sha256(beat)]


def test_a_repeated_call_changes_nothing_that_came_after_it(server, client, beat, keys):
    client.remove("repeated", request_id="repeated-removal")
    client.add(beat, track_id="repeated", request_id="repeated-add").wait()
    client.add(keys, track_id="repeated").wait()
    assert client.add(beat, track_id="repeated", request_id="repeated-add").state == "done"
    assert client.remove("repeated", request_id="repeated-removal").state == "done"
    assert stored(client, "repeated") == [sha256(keys)]
    assert server.log.count("Queued 'repeated'") == 2


def test_a_request_id_cannot_be_reused_for_another_change(client, beat, keys):
    client.add(beat, track_id="reused", request_id="reused").wait()
    for other_change in (
        lambda: client.add(keys, track_id="reused", request_id="reused"),
        lambda: client.add(beat, track_id="reused too", request_id="reused"),
        lambda: client.remove("reused", request_id="reused"),
    ):
        with pytest.raises(tonearm.InvalidRequestError, match="used for another change"):
            other_change()
    assert client.job("reused").state == "done"
    assert stored(client, "reused") == [sha256(beat)]


def test_an_import_may_be_repeated_but_not_changed(stub, analysis):
    def call(track_id):
        tracks = [PortableTrack(track_id=track_id, analysis=analysis)]
        return stub.ImportTracks.future(ImportTracksRequest(request_id="import", tracks=tracks))

    assert call("imported").result() == call("imported").result()
    assert refusal(call("another")) == ("ALREADY_EXISTS", "REQUEST_ID_REUSED")


def test_a_removal_beats_an_earlier_and_slower_upload(server, client, beat):
    with HeldUpload(server.address, "overtaken", beat) as slow:
        slow.wait_until_begun()
        client.remove("overtaken").wait()
        client.wait(slow.release().result().job_id)
    assert stored(client, "overtaken") == []


def test_an_older_and_slower_upload_loses_to_a_newer_one(server, client, beat, keys):
    with HeldUpload(server.address, "raced", beat) as slow:
        slow.wait_until_begun()
        client.add(keys, track_id="raced").wait()
        client.wait(slow.release().result().job_id)
    assert stored(client, "raced") == [sha256(keys)]


def test_a_failed_upload_says_why_and_leaves_the_track_as_it_was(client, beat):
    client.add(beat, track_id="kept", artist="before").wait()
    job = client.add(b"not audio" * 999, track_id="kept", artist="after")
    with pytest.raises(tonearm.AudioError) as raised:
        job.wait()
    assert raised.value.reason == "NOT_AUDIO"
    track = client.track("kept")
    assert (track.sha256, track.artist) == (sha256(beat), "before")


def test_a_dropped_upload_fails_its_job_and_leaves_no_file(server, client, beat):
    spool = server.data / "scratch" / "ingest"
    with HeldUpload(server.address, "dropped", beat) as upload:
        eventually(lambda: list(spool.iterdir()))
    assert eventually(lambda: client.job(upload.job_id).error).reason == "UPLOAD_ABANDONED"
    assert list(spool.iterdir()) == []
    assert stored(client, "dropped") == []


@pytest.mark.parametrize(
    "fields",
    [
        {"request_id": ""},
        {"request_id": "x" * 129},
        {"track_id": ""},
        {"track_id": "x" * 4097},
        {"version": "x" * 1001},
        {"metadata": Metadata(album="x" * 1001)},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_header_beyond_the_limits_is_refused(stub, fields):
    header = AddHeader(**{"request_id": "refused", "track_id": "refused", **fields})
    call = stub.Add.future(iter([AddRequest(header=header, sha256=sha256(b""))]))
    assert refusal(call) == ("INVALID_ARGUMENT", "INVALID_REQUEST")


def test_a_header_at_the_limits_is_kept_in_full(client, beat):
    text, track_id = "𝄞" * 1000, "𝄞" * 4096
    client.add(beat, track_id=track_id, album=text, version=text, request_id="𝄞" * 128).wait()
    track = client.track(track_id)
    assert (track.album, track.version) == (text, text)


def test_empty_calls_and_unknown_jobs_are_refused(stub, client):
    for call in (
        stub.Add.future(iter([])),
        stub.Remove.future(RemoveRequest(request_id="empty")),
        stub.ImportTracks.future(ImportTracksRequest(request_id="empty")),
    ):
        assert refusal(call) == ("INVALID_ARGUMENT", "INVALID_REQUEST")
    with pytest.raises(tonearm.NotFoundError):
        client.wait("empty")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda track: track.ClearField("track_id"),
        lambda track: track.ClearField("analysis"),
        lambda track: setattr(track.analysis.timbre, "mean", b"1234"),
        lambda track: setattr(
            track.analysis.timbre, "mean", b"\xff" * len(track.analysis.timbre.mean)
        ),
        lambda track: setattr(track.analysis, "embedding", bytes(100_000)),
        lambda track: setattr(track.metadata, "title", "x" * 1001),
    ],
    ids=["no id", "no analysis", "short", "not a number", "huge", "long title"],
)
def test_one_bad_track_stops_its_whole_import(client, analysis, spoil):
    tracks = [PortableTrack(track_id=f"batch-{number}", analysis=analysis) for number in (1, 2)]
    spoil(tracks[1])
    with pytest.raises(tonearm.InvalidRequestError):
        client.import_tracks(tracks)
    client.remove("a later change").wait()
    assert stored(client, "batch-") == []


def test_pages_hold_each_job_once_while_more_arrive(stub, client):
    made = [client.remove("paged").job_id for _ in range(7)]
    everything = [job.job_id for job in client.jobs(states=["done"])]
    request, listed = ListJobsRequest(states=[Job.STATE_DONE], page_size=3), []
    while not listed or request.page_token:
        page = stub.ListJobs(request)
        assert len(page.jobs) <= 3
        listed += [job.job_id for job in page.jobs]
        request.page_token = page.next_page_token
        client.remove("paged")
    assert listed == everything
    assert listed[:7] == made[::-1]
    assert not set(made) & {job.job_id for job in client.jobs(states=["failed", "queued"])}


@pytest.mark.parametrize("token", ["abc", "-1", "9" * 30, "²"])
def test_a_page_token_that_is_not_ours_is_refused(stub, token):
    call = stub.ListJobs.future(ListJobsRequest(page_token=token))
    assert refusal(call) == ("INVALID_ARGUMENT", "INVALID_REQUEST")
