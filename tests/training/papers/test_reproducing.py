import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import soundfile
from click.testing import CliRunner

from tonearm_server.audio.samples import SAMPLE_RATE
from tonearm_server.audio.synthetic import STYLES, compose
from tonearm_server.cli.commands import tonearm
from tonearm_server.faults import SetupError

pytestmark = pytest.mark.training

SOUNDS = {
    "classical": STYLES["keys"],
    "hiphop": STYLES["beat"],
    "jazz": replace(STYLES["keys"], root_hz=520, drums=0.3),
    "rock": STYLES["riff"],
}
PIECES, SONGS, ARTISTS = "pieces at random (leaky)", "songs at random (leaky)", "artists apart"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """GTZAN as its archives unpack, in small, and a table of its artists beside it."""
    home = tmp_path_factory.mktemp("reproducing")
    lines = ["Clip;Artist"]
    for genre, style in SOUNDS.items():
        (folder := home / "Data" / "genres_original" / genre).mkdir(parents=True)
        for number in range(4):
            name = f"{genre}.{number:05}.{'au' if number % 2 else 'wav'}"
            soundfile.write(folder / name, compose(style, seed=number, seconds=9.5), SAMPLE_RATE)
            (folder / f"._{name}").write_bytes(b"\0\5\26\7")
            lines.append(f"{genre}.{number:05}.mp3;{genre} band {number}")
    genres = home / "Data" / "genres_original"
    (genres / "jazz" / "jazz.00054.wav").write_bytes(bytes(range(256)) * 100)
    (genres / "input.mf").write_text("jazz.00000.au\tjazz\n")
    shutil.copy(genres / "rock" / "rock.00000.wav", genres / "rock" / "rock.00000.au")
    (home / "artists.csv").write_text("\n".join(lines))
    return home


def reproduce(home, *options, folder="Data"):
    arguments = [home / folder, "--quick", "--seeds", 1, "--cache", home / "cache", *options]
    return CliRunner().invoke(tonearm, ["reproduce", *map(str, arguments)], catch_exceptions=False)


def rows_of(result):
    records = map(json.loads, result.stdout.splitlines())
    return {(one["table"], one["row"]): one for one in records if "table" in one}


@pytest.fixture(scope="module")
def whole_run(home):
    return reproduce(home, "--json", "--artists", home / "artists.csv", "--out", home / "plots")


def test_both_papers_run_under_their_own_protocol_and_with_artists_apart(whole_run):
    assert whole_run.exit_code == 0
    rows = rows_of(whole_run)
    for key, paper, protocols in [
        (("a-genres", "SVM, jazz: recall"), 1, [SONGS, ARTISTS]),
        (("a-accuracy", "kNN"), 0.733, [SONGS, ARTISTS]),
        (("a-accuracy", "Network, fed with KL"), None, [SONGS, ARTISTS]),
        (("a-clustering", "classical and hiphop: mutual information"), 0.89, [SONGS, ARTISTS]),
        (("b-raw", "MLP"), 0.1004, [PIECES, ARTISTS]),
        (("b-normalised", "XGBoost"), 0.9022, [PIECES, SONGS, ARTISTS]),
        (("b-transformer", "noisy / same"), 0.9666, [PIECES, ARTISTS]),
        (("b-transformer", "noisy / same, int8"), None, [PIECES, ARTISTS]),
    ]:
        assert (rows[key]["paper"], list(rows[key]["ours"])) == (paper, protocols)
    assert "Synthetic: wind" in rows["b-transformer", "noisy / same"]["notes"][1]


def test_the_methods_tell_distinct_sounds_apart(whole_run):
    rows = rows_of(whole_run)
    for key in [
        ("a-accuracy", "kNN"),
        ("a-accuracy", "SVM"),
        ("a-accuracy", "Network"),
        ("a-clustering", "all four: accuracy"),
        ("b-normalised", "SVM"),
    ]:
        assert rows[key]["ours"][ARTISTS]["value"] == 1, key


def test_a_papers_figure_is_marked_only_outside_an_interval_of_some_width(whole_run):
    rows = rows_of(whole_run)
    assert rows["b-normalised", "SVM"]["ours"][PIECES]["interval"] == [1, 1]
    assert not rows["b-normalised", "SVM"]["differs"]
    assert rows["b-transformer", "noisy / same"]["differs"]  # it is barely trained


def test_the_damaged_clip_is_named_and_a_repeated_one_counts_once(whole_run):
    first = json.loads(whole_run.stdout.splitlines()[0])
    assert first["path"].endswith("jazz.00054.wav")
    assert first["passed_over"]["reason"] == "NOT_AUDIO"
    assert "16 clips in 4 genres" in whole_run.stderr
    assert "in no GTZAN genre: 1 file." in whole_run.stderr


def test_the_plots_are_written(home, whole_run):
    plots = {file.stem: file.read_bytes() for file in (home / "plots").iterdir()}
    assert {"a-components", "a-examples", "a-sweeps", "b-transformer-confusion"} <= set(plots)
    assert all(content.startswith(b"\x89PNG") for content in plots.values())


def test_a_second_run_computes_nothing_and_prints_the_same(home, whole_run):
    def cached():
        return {file: file.stat().st_mtime_ns for file in (home / "cache").rglob("*.npz")}

    before = cached()
    assert reproduce(home, "--json", "--artists", home / "artists.csv").stdout == whole_run.stdout
    assert cached() == before


@pytest.mark.parametrize("line_count", [0, 5])
def test_without_enough_artists_no_split_is_called_artists_apart(home, line_count):
    few = home / "few.csv"
    few.write_text("\n".join((home / "artists.csv").read_text().splitlines()[:line_count]))
    result = reproduce(home, "--only", "tabular", *["--artists", few] * bool(line_count))
    assert "give one with --artists" in result.stderr
    assert SONGS.upper() in result.stdout
    assert ARTISTS not in result.stdout.lower()
    assert "Paper A" not in result.stdout


def test_the_clustering_note_speaks_of_two_protocols_only_if_there_are_two(home, whole_run):
    key = "a-clustering", "all four: accuracy"
    assert "new artists" in rows_of(whole_run)[key]["notes"][0]
    assert rows_of(reproduce(home, "--json", "--only", "a"))[key]["notes"] == []


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("clip,year\njazz.00000,1959", "no header row"),
        ("clip,artist\nother.wav,Someone", "no artist for any of these clips"),
        ("clip,artist\njazz.00000.au,One\njazz/jazz.00000.wav,Two", "two artists for jazz.00000"),
    ],
)
def test_a_bad_table_of_artists_is_refused(home, table, message):
    (home / "bad.csv").write_text(table)
    with pytest.raises(SetupError, match=message):
        reproduce(home, "--artists", home / "bad.csv")


def test_a_folder_that_is_not_gtzan_is_refused(home, pieces):
    with pytest.raises(SetupError, match="does not look like GTZAN"):
        reproduce(home, folder=pieces)


@pytest.mark.parametrize("package", ["librosa", "xgboost"])
def test_a_missing_package_names_the_install_command_before_any_work(home, package):
    script = (
        f"import sys; sys.modules[{package!r}] = None\n"
        "from tonearm_server.cli.commands import main; main()"
    )
    command = [sys.executable, "-c", script, "reproduce", home / "Data", "--cache", home / "unused"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "pip install '.[train]'" in result.stderr
    assert not (home / "unused").exists()
