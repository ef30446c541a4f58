import json
import shutil

import pytest

import tonearm
from tests.audio.encoding import encode_as
from tests.server_process import ServerProcess, json_lines, run_command
from tonearm_server.audio.synthetic import STYLES, compose
from tonearm_server.models.manifest import ENCODER, SHIPPED


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A folder for each synthetic style. The tags say the same, spelt in several ways."""
    folder = tmp_path_factory.mktemp("labelled")
    for name, style in STYLES.items():
        (folder / name).mkdir()
        for seed in range(10, 20):
            tags = {"artist": f"{name} {seed // 2}", "genre": name.upper() if seed == 11 else name}
            content = encode_as(
                compose(style, seed=seed, seconds=6), "flac", rate=16_000, tags=tags
            )
            (folder / name / f"{seed}.flac").write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def trained(labelled, server, tmp_path_factory):
    model = tmp_path_factory.mktemp("models") / "styles"
    result = run_command("train", labelled, "--out", model, "--json", "--server", server.address)
    return model, json_lines(result)[0]


def test_folders_a_table_and_tags_train_the_same_model(labelled, trained, server, tmp_path):
    model, validation = trained
    assert (validation["accuracy"], validation["tested_count"], validation["warnings"]) == (
        1,
        30,
        [],
    )
    rows = [f"{file.parent.name};{file};Blue Note" for file in sorted(labelled.glob("*/*"))]
    (table := tmp_path / "labels.csv").write_text(
        "\n".join(["My labels", "Genre;File;Label", *rows, rows[0]])
    )
    for source in ([table], [labelled, "--tags"]):
        result = run_command(
            "train", *source, "--out", tmp_path / "again", "--server", server.address
        )
        assert "Accuracy 100.0%" in result.stdout
        assert (tmp_path / "again/manifest.json").read_text() == (
            model / "manifest.json"
        ).read_text()


def test_a_trained_model_is_used_by_folder_and_hosted_by_name(trained, pieces, tmp_path):
    model, _ = trained
    lines = json_lines(run_command("classify", pieces, "--model", model, "--json"))
    assert [next(iter(line["genres"])) for line in lines] == [
        "beat",
        "beat",
        "keys",
        "keys",
        "riff",
        "riff",
    ]
    with (
        ServerProcess(tmp_path / "data", "classify", model=model) as server,
        tonearm.Client(server.address) as client,
    ):
        assert {one.name for one in client.models()} == {"transformer", "svm", "knn", "styles"}
        answer = client.classify(pieces / "keys-1.wav", model="styles")
    assert answer.model_version == json.loads((model / "manifest.json").read_text())["version"]


def test_relabelling_needs_no_audio_loses_no_track_and_holds_for_later_adds(
    trained, tonearm_command, library, pieces
):
    def listed(*options):
        return json_lines(tonearm_command("tracks", "--json", *options))

    tonearm_command("add", "music/beat-1.wav", "music/keys-1.wav", "--artist=Given")
    before = listed()
    (library / "beat-1.wav").unlink()
    assert tonearm_command("relabel", "--model", trained[0]).returncode == 0
    tonearm_command("add", "music/riff-1.wav")
    after = listed()
    assert [(next(iter(one["genres"])), one["model"], one["artist"]) for one in after] == [
        ("beat", "styles", "Given"),
        ("keys", "styles", "Given"),
        ("riff", "styles", ""),
    ]

    tonearm_command("export", "backup.gz")
    tonearm_command("import", "backup.gz", "--data=other")
    assert listed("--data=other") == after
    tonearm_command("relabel", "--model=transformer")
    assert listed()[:2] == before


def test_a_model_that_cannot_be_used_relabels_nothing(trained, client, tmp_path):
    for name in ("manifest.json", "arrays.npz"):
        (tmp_path / name).write_bytes((trained[0] / name).read_bytes() + b" ")
    with pytest.raises(tonearm.InvalidRequestError, match="damaged"):
        client.relabel(tmp_path)
    for name in ("nothing", "../shipped/svm", "encoder"):
        with pytest.raises(tonearm.NotFoundError):
            client.relabel(name)
    assert client.catalogue_model().name == ""


def test_training_never_writes_over_other_files(labelled, tmp_path):
    (web_app := tmp_path / "web-app").mkdir()
    (web_app / "manifest.json").write_text('{"name": "Mine"}')
    for out in (labelled, web_app, shutil.copytree(SHIPPED / ENCODER, tmp_path / ENCODER)):
        result = run_command("train", labelled, "--out", out)
        assert (result.returncode, "is not a genre model" in result.stderr) == (1, True), out


def test_a_damaged_model_is_refused_before_any_file(trained, pieces, tmp_path):
    damaged = shutil.copytree(trained[0], tmp_path / "damaged")
    (damaged / "arrays.npz").write_bytes(b"x")
    result = run_command("classify", pieces, "--model", damaged)
    assert result.stderr == f"Error: The model in {damaged} is damaged. Copy or install it again.\n"
