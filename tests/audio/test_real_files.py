"""Real music in every ordinary form, through a real server."""

import struct
import subprocess

import pytest

import tonearm
from tests.audio.encoding import encode, encode_as
from tonearm_server.audio.synthetic import STYLES, compose

pytestmark = pytest.mark.real_audio

SONGS = ("hungarian-dance-5", "lets-go-fishin", "sugar-plum-fairy", "vibe-ace")


@pytest.fixture(scope="module")
def variants(real_data, tmp_path_factory, server):
    folder = tmp_path_factory.mktemp("variants")
    with tonearm.Client(server.address) as client:
        others = sorted((real_data / "gtzan").glob("*/*.mp3"))[::6]
        assert {one.status for one in client.add_many(others)} == {"added"}
        for song in SONGS:
            command = [
                real_data / "tools/audio-variants",
                real_data / f"songs/{song}.ogg",
                folder / song,
            ]
            subprocess.run(command, check=True, capture_output=True)
            client.add(folder / song / "same/reference.wav", track_id=song).wait()
    return folder


@pytest.mark.parametrize("song", SONGS)
def test_every_form_gets_the_references_answer_and_finds_it(client, variants, song):
    reference = client.track(song)
    forms = sorted((variants / song / "same").iterdir())
    assert len(forms) == 27
    for form in forms:
        result = client.classify(form)
        gap = max(abs(result.genres[name] - reference.genres[name]) for name in reference.genres)
        assert result.genre == reference.genre or gap <= 0.1, form.name
        assert not result.damaged, form.name
        assert client.similar(form, count=1, allow_copies=True)[0].track_id == song, form.name


def test_the_refused_files_name_their_causes(client, variants):
    reasons = {}
    for file in (variants / SONGS[0] / "refused").iterdir():
        with pytest.raises(tonearm.AudioError) as raised:
            client.classify(file)
        reasons[file.stem] = raised.value.reason
    assert reasons == {
        "empty": "EMPTY",
        "not-audio": "NOT_AUDIO",
        "no-audio-stream": "NOT_AUDIO",
        "silent": "SILENT",
        "too-short": "TOO_SHORT",
    }


def test_unusual_flac_files_are_read(client, real_data):
    results = [client.classify(file) for file in (real_data / "formats").glob("*.flac")]
    assert len(results) == 8
    assert all(result.duration_seconds > 4 and not result.damaged for result in results)


def test_a_two_gigabyte_wav_passes(client, tmp_path):
    minute = encode(compose(STYLES["beat"], seed=1, seconds=60), "s16le", "pcm_s16le")
    size = len(minute) * 195
    with (file := tmp_path / "long.wav").open("wb") as output:
        output.write(struct.pack("<4sI4s4sI", b"RIFF", size + 36, b"WAVE", b"fmt ", 16))
        output.write(struct.pack("<HHIIHH4sI", 1, 2, 44_100, 176_400, 4, 16, b"data", size))
        output.writelines([minute] * 195)
    try:
        assert size > 2e9
        client.add(file, track_id="long").wait()
    finally:
        file.unlink()
    assert client.track("long").duration_seconds == pytest.approx(195 * 60)


def test_a_three_hour_mix_passes(client):
    minute = encode_as(compose(STYLES["beat"], seed=1, seconds=60), "mp3")
    assert client.classify(minute * 180).duration_seconds == pytest.approx(3 * 3600, rel=0.01)
