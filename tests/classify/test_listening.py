import asyncio
import queue
import subprocess
import threading
from contextlib import closing
from itertools import islice, pairwise

import numpy as np
import psutil
import pytest

import tonearm
from tests.audio.encoding import encode_as
from tests.server_process import COMMAND, ServerProcess, environment, eventually, json_lines
from tonearm_server.audio.synthetic import STYLES, compose

BEAT, KEYS = (compose(STYLES[name], seed=1, seconds=15) for name in ("beat", "keys"))
PROGRAMME = np.concatenate([BEAT, KEYS, np.zeros(6 * 16_000, np.float32)])
RAW = tonearm.Pcm(16_000, is_float=True)


def chunks(content, size=1000):
    return (content[start : start + size] for start in range(0, len(content), size))


def gap(first, second):
    return sum(abs(first.genres[name] - second.genres[name]) for name in first.genres)


def assert_unbroken(moments, seconds):
    assert moments[0].start_seconds == 0
    assert all(one.end_seconds == later.start_seconds for one, later in pairwise(moments))
    assert moments[-1].end_seconds == pytest.approx(seconds, abs=1)


def listener_of(server):
    children = psutil.Process(server.process.pid).children()
    return next(
        child for child in children if "tonearm_server.classify.listener" in child.cmdline()
    )


@pytest.mark.parametrize(
    "form", ["mp3", "aac", "opus", "flac", "raw", "joined mp3", "joined aac", "m4a file"]
)
def test_the_timeline_follows_a_change_within_ten_seconds_and_hears_silence(client, form):
    if form == "raw":
        heard = client.listen(chunks(PROGRAMME.tobytes(), 1001), pcm=RAW)
    elif form == "m4a file":
        heard = client.listen(encode_as(PROGRAMME, "m4a"))
    else:
        content = encode_as(PROGRAMME, form.removeprefix("joined "))
        heard = client.listen(chunks(content[777:] if "joined" in form else content, 10_000))
    moments = list(heard)
    assert_unbroken(moments, 36)
    before, after = moments[4], moments[9]
    assert gap(before, after) > 0.3
    assert gap(moments[7], after) < gap(moments[7], before)  # it ends 9 s after the change
    assert len(before.tags) == 50
    assert (moments[-1].verdict, moments[-1].genre) == ("not_music", None)


def test_three_seconds_joined_mid_frame_are_enough_for_the_first_answer(client):
    arrivals = queue.SimpleQueue()
    arrivals.put(encode_as(BEAT[:49_000], "mp3")[900:])
    with closing(client.listen(iter(arrivals.get, None))) as moments:
        assert next(moments).end_seconds == 3
    arrivals.put(None)


def test_a_stream_that_is_not_audio_is_refused(client):
    with pytest.raises(tonearm.AudioError, match="not audio"):
        list(client.listen(chunks(b"<html>No such station</html>" * 10_000)))


@pytest.mark.parametrize("form", ["mp3", "opus", "wav"])
def test_a_stream_goes_on_after_its_decoder_is_killed(client, server, form):
    content = encode_as(PROGRAMME[: 30 * 16_000], form)
    arrivals = queue.SimpleQueue()
    arrivals.put(content[: len(content) // 3])
    moments = client.listen(iter(arrivals.get, None))
    heard = list(islice(moments, 2))
    listener_of(server).kill()
    arrivals.put(content[len(content) // 3 :])
    arrivals.put(None)
    heard += moments
    assert_unbroken(heard, 30)
    assert gap(heard[-2], list(client.listen(content))[-2]) < gap(heard[-2], heard[3])


def test_an_asyncio_stream_goes_on_across_a_server_restart(tmp_path):
    async def scenario(server):
        restarted = asyncio.Event()

        async def station():
            yield BEAT.tobytes()
            await restarted.wait()
            yield KEYS.tobytes()

        moments = []
        async with tonearm.AsyncClient(server.address) as client:
            async for moment in client.listen(station(), pcm=RAW):
                moments.append(moment)
                if len(moments) == 4:
                    server.kill()
                    server.start()
                    restarted.set()
        return moments

    with ServerProcess(tmp_path / "data", "classify") as server:
        assert_unbroken(asyncio.run(scenario(server)), 30)


def test_idle_streams_starve_no_other_call_and_leave_nothing_behind(server, pieces):
    async def idle():
        yield BEAT[:48_000].tobytes()
        await asyncio.Future()

    async def scenario():
        async with tonearm.AsyncClient(server.address) as client:
            streams = [client.listen(idle(), pcm=RAW) for _ in range(100)]
            await asyncio.gather(*map(anext, streams))
            assert listener_of(server).num_threads() > 100
            result = await client.classify(pieces / "beat-1.wav")
            await asyncio.gather(*(stream.aclose() for stream in streams))
            return result

    assert asyncio.run(scenario()).duration_seconds == 12
    eventually(lambda: listener_of(server).num_threads() < 10)


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux can limit another process.")
def test_streams_are_taken_again_once_files_no_longer_run_out(server, client):
    def follow():
        assert_unbroken(list(client.listen([BEAT.tobytes()], pcm=RAW)), 15)

    follow()
    listener = listener_of(server)
    usual = listener.rlimit(psutil.RLIMIT_NOFILE)
    listener.rlimit(psutil.RLIMIT_NOFILE, (1, usual[1]))
    threading.Timer(0.5, listener.rlimit, (psutil.RLIMIT_NOFILE, usual)).start()
    follow()  # the waiting `accept` may hold a descriptor already
    follow()


def test_the_command_reads_a_pipe():
    command = [*COMMAND, "listen", "-", "--json", "--pcm=f32le", "--rate=16000", "--channels=1"]
    result = subprocess.run(command, input=BEAT.tobytes(), capture_output=True, env=environment())
    assert (result.returncode, result.stderr) == (0, b"")
    assert [line["end_seconds"] for line in json_lines(result)] == [3, 6, 9, 12, 15]


def test_a_stream_too_short_for_any_answer_says_so(client):
    with pytest.raises(tonearm.AudioError, match="under 1 s"):
        list(client.listen([BEAT[:8000].tobytes()], pcm=RAW))


@pytest.mark.real_audio
def test_a_television_stream_is_followed(client, pieces):
    inputs = ["-f", "lavfi", "-i", "testsrc=s=640x360:r=25", "-i", pieces / "beat-1.wav"]
    options = ["-t", "7", "-c:v", "libx264", "-c:a", "aac", "-ar", "44100", "-b:a", "64k"]
    command = ["ffmpeg", "-v", "error", *inputs, *options, "-f", "mpegts", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ffmpeg:
        assert_unbroken(list(client.listen(ffmpeg.stdout)), 6.5)


@pytest.mark.parametrize("stated_size", [b"\x00\x12\x27\x60", bytes(4)], ids=["right", "as piped"])
def test_cover_art_before_a_stream_is_passed_over(client, stated_size):
    """Writing to a pipe, ffmpeg cannot go back to fill in the tag's size."""
    tag = b"ID3\x04\x00\x00" + stated_size + bytes(range(240)) * 1250
    assert_unbroken(list(client.listen(chunks(tag + encode_as(BEAT, "mp3"), 10_000))), 15)
