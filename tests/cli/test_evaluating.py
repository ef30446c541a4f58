import shutil

import numpy as np
import pytest

from tests.server_process import json_lines, run_command
from tonearm_server.models.analyser import Analyser
from tonearm_server.models.folder import ModelFolder
from tonearm_server.models.manifest import ENCODER, SHIPPED
from tonearm_server.models.own_genres import Example, train_own_genres

GENRES = {"beat": "hiphop", "keys": "jazz", "riff": "metal"}
HEAVY_LIBRARIES = {"jinja2", "librosa", "matplotlib", "plotly"}


@pytest.fixture(scope="module")
def model(pieces, tmp_path_factory):
    """A model that knows the six pieces by heart."""
    analyser, folder = Analyser(), tmp_path_factory.mktemp("models") / "by-heart"
    random = np.random.default_rng(0)
    examples = [
        Example(GENRES[file.name[:4]], "", embedding + random.normal(0, 0.01, len(embedding)))
        for file in sorted(pieces.iterdir())
        for embedding in [np.frombuffer(analyser.analyse(file).embedding, "<f4")] * 5
    ]
    train_own_genres(examples, ModelFolder.load(SHIPPED / ENCODER), folder)
    return folder


def imported(result):
    lines = [line for line in result.stderr.splitlines() if line.startswith("import time:")]
    assert lines
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_a_spreadsheets_table_is_scored_and_all_that_is_left_out_is_named(model, library, tmp_path):
    shutil.copy(library / "beat-1.wav", library / "copy.wav")
    (library / "notes.wav").write_text("not audio")
    rows = """Our labels
        File;Genre;Artist
        music/beat-1.wav;Hip-Hop;A
        music/beat-2.wav;hip hop;B
        music/copy.wav;HIPHOP;A
        music/keys-1.wav;Jazz;C
        music/keys-2.wav;Forró;D
        music/riff-1.wav;Jazz;E
        music/riff-2.wav;Metal;F
        music/riff-2.wav;Jazz;F
        music/notes.wav;Jazz;G
        music/unlabelled.wav;;H
        """
    (tmp_path / "labels.csv").write_text(rows, "utf-16", newline="\r\n")
    options = ("--model", model, "--json", "--workers=1")
    result = run_command(
        "evaluate", "labels.csv", *options, cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1"
    )
    [found] = json_lines(result)
    assert (result.returncode, found["accuracy"], found["tested_count"]) == (1, 0.75, 4)
    assert (found["model"]["name"], found["copy_count"]) == ("by-heart", 1)
    assert found["confusion"] == {
        "labels": ["hiphop", "jazz"],
        "answers": ["hiphop", "jazz", "metal"],
        "counts": [[2, 0, 0], [0, 1, 1]],
    }
    assert [(one["artist"], one["label"], one["genre"]) for one in found["mistakes"]] == [
        ("E", "jazz", "metal")
    ]
    assert found["unknown_labels"] == [{"label": "Forró", "track_count": 1, "usual_answer": "jazz"}]
    reasons = [one["error"]["reason"] for one in found["failures"]]
    assert reasons == ["INVALID_ROW", "NOT_AUDIO", "TWO_LABELS"]
    assert found["recommender"]["seed_count"] == 5
    assert "notes.wav" in result.stderr
    page = (tmp_path / found["report"]).read_text("utf-8")
    assert all(text in page for text in ("75.0%", "Forró", "notes.wav", "trained on flatters"))
    assert imported(result) & HEAVY_LIBRARIES == {"jinja2"}


def test_folders_are_scored_by_a_servers_model_and_nothing_is_stored(
    server, client, pieces, tmp_path
):
    for file in pieces.iterdir():
        folder = tmp_path / "labelled" / client.classify(file, model="svm").genre.title()
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    options = ("--model=svm", "--server", server.address, "--out=svm.html")
    result = run_command("evaluate", "labelled", *options, cwd=tmp_path)
    assert (result.returncode, list(client.tracks())) == (0, [])
    assert "Accuracy 100.0% (95% interval 61.0% to 100.0%) for svm on 6 tracks" in result.stdout
    assert "No artist is named for 6 of 6 tracks" in result.stderr
    assert "agrees with every label" in (tmp_path / "svm.html").read_text("utf-8")


def test_a_single_track_is_scored_without_the_recommender(server, pieces, tmp_path):
    (table := tmp_path / "labels.csv").write_text(f"path,genre\n{pieces / 'keys-1.wav'},jazz\n")
    result = run_command("evaluate", table, "--server", server.address, cwd=tmp_path)
    assert (result.returncode, "on 1 track." in result.stdout) == (0, True)
    assert "Recommender: not scored" in result.stdout
    assert "precision" not in result.stderr


@pytest.mark.parametrize(
    ("row", "option", "cause"),
    [
        ("gone.wav,Polka", "--model=svm", "svm knows none of the labels (Polka)"),
        ("gone.wav,jazz", "--model=nothing", "There is no model 'nothing'"),
        ("gone.wav,jazz", "--model=svm", "no labelled music"),
        ("gone.wav,jazz", "--out=labels.csv", "must end in .html"),
        ("gone.wav,jazz", "--out=nowhere/a.html", "Cannot write nowhere/a.html"),
    ],
)
def test_what_cannot_be_scored_is_refused_and_writes_nothing(server, tmp_path, row, option, cause):
    (table := tmp_path / "labels.csv").write_text(f"path,genre\n{row}\n")
    result = run_command("evaluate", table, option, "--server", server.address, cwd=tmp_path)
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
    assert list(tmp_path.iterdir()) == [table]


def test_help_and_classify_load_nothing_for_pictures(pieces):
    for arguments in (["--help"], ["classify", pieces / "keys-1.wav"]):
        result = run_command(*arguments, PYTHONPROFILEIMPORTTIME="1")
        assert (result.returncode, imported(result) & HEAVY_LIBRARIES) == (0, set())
