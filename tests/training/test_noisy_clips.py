import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tonearm_server.training.corpus import read_corpus
from tonearm_server.training.noisy_clips import KINDS, noisy_clips

pytestmark = pytest.mark.training


def test_the_noise_is_seeded_and_at_the_stated_level(real_data):
    corpus = read_corpus(real_data)
    first, again, other = (
        {kind: samples for _, kind, samples in noisy_clips(corpus[:1], corpus, snr_db=5, seed=seed)}
        for seed in (1, 1, 2)
    )
    clean = first["clean"]
    for kind in KINDS:
        assert np.array_equal(first[kind], again[kind])
        assert not np.array_equal(first[kind], other[kind])
        music = clean * (first[kind] @ clean) / (clean @ clean)
        assert 10 * np.log10(music.var() / (first[kind] - music).var()) == pytest.approx(5, abs=0.5)


def test_the_command_writes_each_labelled_clip_clean_and_in_each_noise(pieces, tmp_path):
    tables = {
        "gtzan": f"path,genre,artist,split\n{pieces / 'keys-1.wav'},jazz,A,train",
        "more-music": f"path,artist\n{pieces / 'keys-2.wav'},B",
        "noise": "path,kind,freesound_id",
        "speech": "",
    }
    for name, table in tables.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "labels.csv").write_text(table)
    options = ["--data", tmp_path, "--out", out := tmp_path / "out", "--snr-db", "5", "--seed", "0"]
    command = [sys.executable, "-m", "tonearm_server.training.noisy_clips", *options]
    subprocess.run(command, check=True)
    rows = list(csv.DictReader((out / "labels.csv").read_text().splitlines()))
    assert [(row["genre"], row["noise"]) for row in rows] == [
        ("jazz", kind) for kind in ("clean", *KINDS)
    ]
    assert {soundfile.info(out / row["path"]).duration for row in rows} == {10}
