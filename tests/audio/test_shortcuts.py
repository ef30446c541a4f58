"""Indexes, halves and the spare core only save time: the samples are those of a plain reading."""

import io
import struct
from functools import cache
from itertools import product

import av
import numpy as np
import pytest

from tests.audio.encoding import encode
from tonearm_server.audio import spans, tracks
from tonearm_server.audio.mp3_frames import frame_offsets
from tonearm_server.audio.synthetic import STYLES, compose

TUNE = compose(STYLES["beat"], seed=1, seconds=10)
TAG = b"TAG".ljust(128)
FORMS = {
    "mp3": ("mp3", "libmp3lame", {"b": "96k"}, 44_100),
    "mp3, varying": ("mp3", "libmp3lame", {"flags": "+qscale", "global_quality": "700"}, 32_000),
    "mp3, thin": ("mp3", "libmp3lame", {"b": "32k"}, 44_100),
    "mp3, low rate": ("mp3", "libmp3lame", {"b": "24k"}, 22_050),
    "mp3, lowest rate": ("mp3", "libmp3lame", {"b": "24k"}, 8000),
    "flac": ("flac", "flac", {}, 16_000),
    # Substituted noise is drawn at random, and so differs between any two readings of a part.
    "m4a": ("ipod", "aac", {"aac_pns": "0", "aac_coder": "fast"}, 16_000),
}


@cache
def encoded(form, seconds):
    container, codec, options, rate = FORMS[form]
    # Silence at the end, since a seek makes FFmpeg leave in the encoder's padding there.
    samples = np.pad(np.tile(TUNE, seconds // 10), (0, 8000))
    return encode(samples, container, codec, rate=rate, options=options)


def assert_same(one, other, slack_seconds=None):
    assert one.damaged == other.damaged
    assert one.duration_seconds == pytest.approx(other.duration_seconds, abs=slack_seconds)
    assert np.array_equal(np.concatenate(one.excerpts), np.concatenate(other.excerpts))


def read_plainly(read, monkeypatch, content, **options):
    with monkeypatch.context() as patch:
        patch.setattr(spans, "_can_start_anywhere", lambda _: False)
        patch.setattr(tracks, "_indexed_mp3", lambda *_: None)
        patch.setattr(tracks, "_indexed_mp4", lambda *_: None)
        return read(content, **options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("seconds", "whole_track"), [(10, False), (60, False), (60, True)])
def test_a_sound_file_gives_the_same_samples(read, monkeypatch, form, seconds, whole_track):
    content = encoded(form, seconds)
    plain = read_plainly(read, monkeypatch, content, whole_track=whole_track)
    if form != "flac":
        monkeypatch.delattr(tracks, "_collected")  # so that the index must serve
    slack_seconds = 0.07 if form == "m4a" else None  # its index counts the last packet in full
    for spare_core in (False, True):
        quick = read(content, whole_track=whole_track, spare_core=spare_core)
        assert_same(quick, plain, slack_seconds)


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content + TAG,
        lambda content: content + bytes(100_000),
        lambda content: bytes(5000) + content[5000:],
        lambda content: content[: len(content) * 9 // 10],
        lambda content: content[:50_000] + bytes(3000) + content[55_000:],
        lambda content: content + encoded("mp3", 10) + TAG,
    ],
    ids=["tagged", "padded", "junk first", "cut", "damaged", "joined to another rate"],
)
def test_an_untidy_mp3_gives_the_same_samples(read, monkeypatch, change):
    content = change(encoded("mp3, low rate", 60))
    quick = read(content, spare_core=True)
    assert len(quick.excerpts) == 10
    slack_seconds = 0.07 if content.endswith(bytes(100_000)) else None  # FFmpeg counts it a packet
    assert_same(quick, read_plainly(read, monkeypatch, content), slack_seconds)


@pytest.mark.parametrize(
    "trailer",
    [bytes(5000) + TAG, struct.pack("<8sII", b"APETAGEX", 2000, 9000).ljust(9032, b"x") + TAG],
    ids=["zeros", "APE tag"],
)
def test_what_follows_an_mp3s_last_frame_changes_nothing(read, monkeypatch, trailer):
    monkeypatch.delattr(tracks, "_collected")  # which keeps only parts of a very long file
    content = encoded("mp3", 60)
    assert_same(read(content + trailer), read(content))


def test_raw_aac_that_gives_its_layout_only_once_is_heard_to_its_end(read):
    recording = read(encode(TUNE, "adts", "aac", rate=16_000, options={"aac_pce": "1"}))
    assert not recording.damaged
    assert len(recording.excerpts[0]) / 16_000 == pytest.approx(10, abs=0.2)


def test_an_mp4_cut_short_does_not_keep_the_length_in_its_index(read, tmp_path):
    with (
        av.open(io.BytesIO(encoded("m4a", 60))) as source,
        av.open(file := tmp_path / "a.m4a", "w", options={"movflags": "faststart"}) as output,
    ):
        stream = output.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    recording = read(file.read_bytes()[: file.stat().st_size // 2])
    assert recording.damaged
    assert recording.duration_seconds == pytest.approx(30, abs=2)


def test_noise_that_a_codec_draws_does_not_depend_on_the_load(read):
    noise = np.random.default_rng(0).normal(0, 0.1, 8 * 16_000).astype(np.float32)
    content = encode(noise, "ipod", "aac", rate=16_000, options={"b": "24k", "aac_pns": "1"})
    assert_same(read(content), read(content, spare_core=True))


@pytest.mark.parametrize(
    "rate", [8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000]
)
def test_mp3_frames_are_where_ffmpeg_finds_them_at_every_bit_rate(tmp_path, rate):
    every_kbps = [*range(8, 64, 8), *range(64, 160, 16), *range(160, 257, 32), 320]
    for kbps, layout in product(every_kbps, ["mono", "stereo"]):
        options = {"b": f"{kbps}k"}  # the encoder takes the nearest that the rate allows
        content = encode(
            TUNE[:4000], "mp3", "libmp3lame", rate=rate, layout=layout, options=options
        )
        (path := tmp_path / "a.mp3").write_bytes(content)
        with av.open(path) as container, path.open("rb") as file:
            expected = [packet.pos for packet in container.demux() if packet.size]
            assert list(frame_offsets(file, expected[0], rate, 1000)) == expected
