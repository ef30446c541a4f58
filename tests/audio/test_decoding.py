import io
import select
import socket
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from tests.audio.encoding import FORMS, encode, encode_as
from tonearm_server.audio import tracks
from tonearm_server.audio.spectrogram import Spectrogram
from tonearm_server.audio.synthetic import STYLES, compose
from tonearm_server.faults import Fault

TUNE = compose(STYLES["keys"], seed=1, seconds=6)


@pytest.fixture(scope="module")
def files():
    return {form: encode_as(TUNE, form) for form in FORMS}


def wav(samples):
    return encode(samples, "wav", "pcm_s16le", rate=16_000, layout="mono")


def rising_tone(seconds):
    """Its pitch tells the time: 200 Hz, and 10 Hz more each second."""
    time = np.arange(seconds * 16_000) / 16_000
    return (0.5 * np.sin(2 * np.pi * (200 * time + 5 * time**2))).astype(np.float32)


def middles(recording):
    crossings = [np.diff(np.signbit(part[4000:-4000])).mean() for part in recording.excerpts]
    return (np.array(crossings) * 8000 - 200) / 10


def refusal(read, content):
    with pytest.raises(Fault) as raised:
        read(content)
    return raised.value.reason


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sound(read, files, form):
    recording = read(files[form])
    assert recording.duration_seconds == pytest.approx(6, abs=0.1)
    assert not recording.damaged
    heard, true = (
        Spectrogram.of(parts).mfccs().mean(axis=0) for parts in (recording.excerpts, [TUNE])
    )
    assert np.linalg.norm(heard - true) < 0.05 * np.linalg.norm(true)


@pytest.mark.parametrize("form", ["mp3", "flac", "m4a", "opus"])
def test_tags_are_read_and_cut_to_their_limit(read, form):
    tags = {"artist": "Sigur Rós", "title": "x" * 5000, "album": "( )"}
    recording = read(encode_as(TUNE[:32_000], form, tags=tags))
    assert (recording.artist, recording.title, recording.album) == ("Sigur Rós", "x" * 1000, "( )")


@pytest.mark.parametrize("form", ["mp3", "aac", "flac"])
@pytest.mark.parametrize("size", [20_000, 2_000_000])
def test_a_large_tag_in_front_is_read_and_leaves_the_sound_alone(read, files, form, size):
    title = b"TIT2\0\0\0\x06\0\0\0Title"
    picture = np.random.default_rng(0).bytes(size)
    body = title + b"PRIV" + struct.pack(">IH", size + 2, 0) + b"a\0" + picture
    length = bytes(len(body) >> shift & 0x7F for shift in (21, 14, 7, 0))
    tagged, plain = read(b"ID3\x03\0\0" + length + body + files[form]), read(files[form])
    assert not tagged.damaged
    assert tagged.title == ("" if form == "flac" else "Title")  # FLAC's own tags take precedence
    assert np.array_equal(tagged.excerpts[0], plain.excerpts[0])


def test_a_tag_that_is_not_utf8_does_not_stop_the_file(read):
    content = encode_as(TUNE, "wav", tags={"artist": "Bj_rk"}).replace(b"Bj_rk", b"Bj\xf6rk")
    assert read(content).artist == "Bj?rk"


@pytest.mark.parametrize("padding_seconds", [0, 70])
def test_excerpts_spread_evenly_over_the_sound_whatever_silence_surrounds_it(read, padding_seconds):
    padded = np.pad(rising_tone(203), (padding_seconds * 16_000, padding_seconds * 5000))
    recording = read(encode(padded, "mp3", "libmp3lame", rate=16_000, layout="mono"))
    assert middles(recording) == pytest.approx(11.5 + 20 * np.arange(10), abs=0.3)


def test_an_mp3_of_many_minutes_is_sampled_where_it_should_be(read):
    silence = encode(np.zeros(16_000 * 60, np.float32), "mp3", "libmp3lame", rate=48_000)
    tone = encode(rising_tone(203), "mp3", "libmp3lame", rate=48_000)
    recording = read(silence * 9 + tone + silence * 9)
    assert recording.duration_seconds == pytest.approx(18 * 60 + 203, abs=2)
    assert middles(recording) == pytest.approx(11.5 + 20 * np.arange(10), abs=2.5)


def test_an_mp3_over_the_limit_of_length_is_refused(read, monkeypatch, files):
    monkeypatch.setattr(tracks, "_MAX_SECONDS", 5)
    assert refusal(read, files["mp3"]) == "TOO_LARGE"


def test_a_file_too_large_to_hold_is_still_sampled_from_end_to_end(read, monkeypatch):
    monkeypatch.setattr(tracks, "_BLOCK_BYTES", 200_000)
    monkeypatch.setattr(tracks, "_MAX_BLOCKS", 32)
    recording = read(wav(rising_tone(400)))
    assert recording.duration_seconds == pytest.approx(400)
    assert middles(recording) == pytest.approx(20 + 40 * np.arange(10), abs=25)


def test_the_whole_track_can_be_heard(read):
    (samples,) = read(wav(rising_tone(100)), whole_track=True).excerpts
    assert len(samples) == pytest.approx(100 * 16_000, abs=10)


def test_ogg_streams_joined_end_to_end_are_one_track(read, files):
    recording = read(files["opus"] + encode_as(TUNE, "opus", layout="mono", rate=16_000))
    assert sum(map(len, recording.excerpts)) / 16_000 == pytest.approx(12, abs=0.1)
    assert not recording.damaged


@pytest.mark.parametrize("form", ["mp3", "flac", "wav", "opus", "aiff", "webm"])
def test_a_file_cut_short_is_analysed_and_says_so(read, files, form):
    recording = read(files[form][: len(files[form]) * 2 // 3])
    assert recording.damaged
    assert 2.9 < recording.duration_seconds < 5


@pytest.mark.parametrize("form", ["mp3", "flac", "opus"])
def test_sound_after_a_damaged_spot_still_counts(read, files, form):
    content, tenth = bytearray(files[form]), len(files[form]) // 10
    content[3 * tenth : 4 * tenth] = np.random.default_rng(0).bytes(tenth)
    recording = read(content)
    assert recording.damaged
    assert len(recording.excerpts[0]) > 3.9 * 16_000


def test_samples_that_are_not_numbers_are_silence(read):
    content = bytearray(encode(TUNE, "wav", "pcm_f32le", rate=16_000, layout="mono"))
    content[-4000:-3992] = struct.pack("<ff", np.nan, np.inf)
    assert np.isfinite(Spectrogram.of(read(content).excerpts).patches()).all()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "EMPTY"),
        (b"<html>Not found</html>" * 50, "NOT_AUDIO"),
        (wav(np.zeros(80_000, np.float32)), "SILENT"),
        (wav(np.pad(TUNE[:8000], 80_000)), "TOO_SHORT"),
        (encode(TUNE[:20_000], "wav", "pcm_u8", rate=800_000, layout="mono"), "TOO_LARGE"),
        (encode(TUNE, "wav", "pcm_u8", rate=100, layout="mono"), "NOT_AUDIO"),
    ],
    ids=["empty", "text", "silent", "short", "high rate", "low rate"],
)
def test_a_refusal_names_its_cause(read, content, reason):
    assert refusal(read, content) == reason


def test_a_tiny_file_that_holds_days_is_refused(read):
    file = io.BytesIO()
    with av.open(file, "w", "flac") as output:
        stream = output.add_stream(
            "flac", 4000, {"frame_size": "65535", "compression_level": "0"}, layout="mono"
        )
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 65_535), np.int16), "s16", "mono")
        frame.sample_rate = 4000
        (packet,) = [*stream.encode(frame), *stream.encode(None)][:1]
        content = bytes(packet)
    matroska = io.BytesIO()
    with av.open(matroska, "w", "matroska") as output:
        stream = output.add_stream("flac", 4000, {"frame_size": "65535"}, layout="mono")
        for index in range(12_000):
            packet = av.Packet(content)
            packet.stream, packet.time_base = stream, Fraction(1, 4000)
            packet.pts, packet.duration = index * 65_535, 65_535
            output.mux(packet)
    assert matroska.tell() < 1_000_000
    assert refusal(read, matroska.getvalue()) == "TOO_LARGE"


@pytest.mark.parametrize(
    "script",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{}'\n",
        '<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" profiles="urn:mpeg:dash:profile:full:2011">'
        '<Period><AdaptationSet contentType="audio"><Representation id="1"><BaseURL>{}</BaseURL>'
        "</Representation></AdaptationSet></Period></MPD>",
    ],
    ids=["playlist", "concat", "dash"],
)
def test_a_script_opens_neither_a_file_nor_an_address(read, files, tmp_path, monkeypatch, script):
    monkeypatch.chdir(tmp_path)
    (secret := tmp_path / "secret.mp3").write_bytes(files["mp3"])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for target in (secret.name, secret, f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp3"):
            assert refusal(read, script.format(target).encode()) == "NOT_AUDIO"
        assert select.select([listener], [], [], 0)[0] == []
