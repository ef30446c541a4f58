from pathlib import Path

import numpy as np
import pytest

from tonearm_server.audio.samples import SAMPLE_RATE
from tonearm_server.audio.synthetic import STYLES, compose, write_wav
from tonearm_server.faults import SetupError
from tonearm_server.training.noisy_clips import KINDS, draw_noise
from tonearm_server.training.papers.cache import Cache
from tonearm_server.training.papers.noisy_pieces import Condition, Noise, make_pieces
from tonearm_server.training.papers.songs import Song
from tonearm_server.training.papers.study import Study

pytestmark = pytest.mark.training


def pieces_of(folder, music, noise):
    songs = [Song(folder / f"{index}.wav", "rock") for index in range(len(music))]
    for song, samples in zip(songs, music, strict=True):
        write_wav(song.path, samples)
    return make_pieces(Study(songs, Cache(folder)), noise)


def test_synthetic_noise_is_seeded_and_wind_is_lower_than_a_saw():
    centroids = {}
    for kind in KINDS:
        first, again, other = (draw_noise(kind, {}, np.random.default_rng(n)) for n in (1, 1, 2))
        assert np.array_equal(first, again)
        assert not np.array_equal(first, other)
        power = np.abs(np.fft.rfft(first)) ** 2
        centroids[kind] = power @ np.fft.rfftfreq(len(first), 1 / SAMPLE_RATE) / power.sum()
    assert centroids["wind"] < 700 < 1500 < centroids["machine-tool"] < centroids["white"]


def test_recordings_are_sorted_by_folder_and_the_rest_is_called_synthetic():
    noise = Noise.among([Path("wind/a.wav"), Path("chainsaw/b.wav"), Path("cat/c.wav")], 5)
    assert noise.describe().endswith(
        "Recorded: wind, machine-tool. Synthetic: mechanical, factory, feedback, white."
    )
    with pytest.raises(SetupError, match="folders named wind"):
        Noise.among([Path("cat/c.wav")], 5)


def test_a_silent_middle_gives_way_and_faint_noise_changes_little(tmp_path):
    tune = compose(STYLES["riff"], seed=1, seconds=9)
    gapped = np.concatenate([tune, np.zeros(12 * SAMPLE_RATE, np.float32), tune])
    changes = []
    for snr_db in (60, 0):
        pieces = pieces_of(tmp_path, [gapped], Noise(snr_db))
        clean = pieces[Condition.CLEAN].astype(int)
        assert clean.mean(axis=(1, 2)).min() > 20
        assert not np.array_equal(pieces[Condition.NOISY], pieces[Condition.NOISY_REDUCED])
        changes.append(np.abs(pieces[Condition.NOISY] - clean.repeat(2, axis=0))[:, :500].mean())
    assert changes[0] < changes[1] / 3


def test_the_transformer_learns_from_scratch_and_int8_agrees(tmp_path):
    from tonearm_server.training.papers.from_scratch import train  # it needs torch

    music = [compose(STYLES[style], seed=seed) for seed in (1, 2) for style in ("keys", "beat")]
    heard, unheard = np.split(pieces_of(tmp_path, music, Noise(10))[Condition.NOISY], 2)
    genres = np.repeat([0, 1], 6)
    model = train(heard, genres, step_count=40, batch_size=8, seed=0)
    assert list(model.predict(unheard)) == list(genres)
    assert list(model.predict_in_int8(unheard, heard=heard)) == list(genres)
