import io
import tracemalloc

import numpy as np
import pytest

from tests.server_process import json_lines, run_command
from tonearm import Classification
from tonearm_server.audio.samples import SAMPLE_RATE

pytestmark = pytest.mark.pages


def tone(hertz, seconds, amplitude=0.5):
    times = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    return (amplitude * np.sin(2 * np.pi * hertz * times)).astype(np.float32)


def columns_of(blocks, seconds):
    from tonearm_server.pictures.sound_columns import reduce_to_columns

    return reduce_to_columns(blocks, seconds)


def test_the_command_answers_as_ever_and_draws_a_file_of_any_name(server, client, pieces, tmp_path):
    from matplotlib.image import imread

    file = tmp_path / "A$AP $\\frac{ 東京 مرحبا\n\udcff.wav"
    file.write_bytes((pieces / "keys-1.wav").read_bytes())
    options = ("--plot=a.png", "--json", "--model=svm", "--server", server.address)
    result = run_command("classify", file, *options, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "The picture is in a.png.\n")
    assert json_lines(result)[0]["genres"] == client.classify(file, model="svm").genres
    assert imread(io.BytesIO((tmp_path / "a.png").read_bytes())).std() > 0.2

    file.write_text("not audio")
    earlier = (tmp_path / "a.png").read_bytes()
    result = run_command("classify", file, *options, cwd=tmp_path)
    assert (result.returncode, json_lines(result)[0]["error"]["reason"]) == (1, "NOT_AUDIO")
    assert (tmp_path / "a.png").read_bytes() == earlier


def test_notes_levels_and_silence_are_drawn_where_they_sound():
    import librosa

    sound = columns_of([tone(440, 2), tone(1, 2, 0), tone(1046.5, 2, 0.1)], 6)
    first, silence, last = (np.array([1, 3, 5]) * len(sound.rms) // 6).tolist()
    assert sound.chroma[:, [first, last]].argmax(axis=0).tolist() == [9, 0]
    assert sound.highest[[first, silence, last]] == pytest.approx([0.5, 0, 0.1], abs=0.01)
    assert sound.rms[first] == pytest.approx(0.5 / 2**0.5, rel=0.05)
    centres = librosa.mel_frequencies(len(sound.mel_db) + 2, fmax=SAMPLE_RATE / 2)[1:-1]
    peaks = centres[sound.mel_db[:, [first, last]].argmax(axis=0)]
    assert (peaks, sound.mel_db[:, silence].max()) == (pytest.approx([440, 1046.5], rel=0.04), -80)


def test_the_columns_do_not_depend_on_how_the_audio_is_cut():
    samples = np.random.default_rng(0).normal(0, 0.1, 5 * SAMPLE_RATE).astype(np.float32)
    whole, cut = columns_of([samples], 5), columns_of(np.split(samples, [7, 900, 41_234]), 5)
    for name, values in vars(whole).items():
        np.testing.assert_allclose(getattr(cut, name), values, rtol=1e-4, atol=1e-6)


def test_memory_does_not_grow_with_the_length():
    block, peaks = tone(440, 3), []
    for count in (40, 40, 400):  # the first loads the libraries
        tracemalloc.start()
        columns_of((block.copy() for _ in range(count)), 3 * count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.05 * peaks[1]


def test_the_panels_share_their_time_and_a_brief_genre_keeps_its_row():
    from tonearm_server.pictures.track_picture import HeardStretch, draw_track

    usual = {f"style {number}": (40 - number) / 820 for number in range(40)}
    heard = [usual] * 98 + [{"style 39": 1.0}, {}]
    stretches = [HeardStretch(108.0 * number, one) for number, one in enumerate(heard, 1)]
    whole = Classification("unsure", "style 0", 0.05, usual, {}, "own", "", 10_800, False)
    figure = draw_track("東" * 100, whole, columns_of([tone(440, 3)], 10_800), stretches)
    assert [axes.get_xlim() for axes in figure.axes] == [(0, 10_800)] * 4
    rows = [label.get_text() for label in figure.axes[3].get_yticklabels()]
    assert (len(rows), {"style 0", "style 39", "(not music)"} - set(rows)) == (12, set())
    assert "0:30" in [label.get_text() for label in figure.axes[3].get_xticklabels()]
    assert figure.get_suptitle().startswith("東" * 41 + "…\nstyle 0 (5%, unsure)")


def test_a_letter_that_the_usual_font_lacks_comes_from_another():
    from tonearm_server.pictures.fonts import families_for

    assert families_for("Björk Привет") == ["DejaVu Sans"]
    assert len(families_for("Björk の")) == 2  # one of Matplotlib's own has this one
