import csv
import gzip
import os
import shutil

from tests.server_process import free_port, json_lines, run_command


def statuses(result):
    return {os.path.basename(line["path"]): line.get("status") for line in json_lines(result)}


def test_bad_files_get_one_line_each_and_the_others_are_still_done(
    tonearm_command, library, tmp_path
):
    (library / "empty.mp3").touch()
    (library / "letter.mp3").write_text("Dear reader,\n" * 100)
    result = tonearm_command("classify", "music", "gone.mp3")
    assert result.returncode == 1
    assert len(result.stdout.splitlines()) == 1 + 6
    assert [(line.split(":")[0], line.split()[-1]) for line in result.stderr.splitlines()] == [
        ("music/empty.mp3", "[EMPTY]"),
        ("music/letter.mp3", "[NOT_AUDIO]"),
        ("gone.mp3", "[UNREADABLE]"),
    ]
    assert not (tmp_path / "data").exists()


def test_classifying_leaves_nothing_in_the_home_folder(library, tmp_path):
    (home := tmp_path / "home").mkdir()
    assert run_command("classify", library / "beat-1.wav", HOME=str(home)).returncode == 0
    assert not list(home.iterdir())  # ONNX Runtime's telemetry would keep a device id there


def test_json_has_the_documented_fields(server, library):
    (library / "empty.mp3").touch()
    files = [library / "beat-1.wav", library / "empty.mp3"]
    good, bad = json_lines(
        run_command("classify", *files, "--json", "--model=svm", "--server", server.address)
    )
    assert (good["path"], good["model"]) == (str(files[0]), "svm")
    assert good["confidence"] == max(good["genres"].values())
    assert good["verdict"] in ("genre", "unsure", "not_music")
    assert bad == {
        "path": str(files[1]),
        "error": {"reason": "EMPTY", "message": bad["error"]["message"]},
    }


def test_adding_again_analyses_only_what_changed(tonearm_command, library):
    assert set(statuses(tonearm_command("add", "music", "--json")).values()) == {"added"}
    os.utime(library / "keys-1.wav", (1, 1))
    shutil.copy(library / "riff-1.wav", library / "beat-1.wav")
    again = statuses(tonearm_command("add", "music", "--json"))
    assert again == {path.name: "unchanged" for path in library.iterdir()} | {"beat-1.wav": "added"}
    assert [job["kind"] for job in json_lines(tonearm_command("jobs", "--json"))].count("add") == 7
    (match,) = json_lines(
        tonearm_command("similar", "music/beat-1.wav", "--count=1", "--allow-copies", "--json")
    )
    assert match["track_id"] == str(library / "riff-1.wav")


def test_an_unknown_id_gets_one_line_and_the_others_are_still_done(tonearm_command, library):
    tonearm_command("add", "music/beat-1.wav", "music/beat-2.wav")
    for command in ("similar", "remove"):
        result = tonearm_command(command, "nobody", "music/beat-1.wav")
        (line,) = result.stderr.splitlines()
        assert (result.returncode, line.startswith("nobody: There is no track")) == (1, True)
    (track,) = json_lines(tonearm_command("tracks", "--json"))
    assert track["track_id"] == str(library / "beat-2.wav")


def test_an_unreachable_server_gets_one_line_however_many_files_there_are(library):
    address = f"127.0.0.1:{free_port()}"
    result = run_command("classify", library, "--server", address)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, f"Cannot reach a Tonearm server at {address}" in line) == (1, True)


def test_control_characters_in_metadata_do_not_reach_the_terminal(tonearm_command, library):
    tonearm_command("add", "music/beat-1.wav", "--id=one", "--title=a\x1b[2Jb\nc")
    assert "a\ufffd[2Jb\ufffdc" in tonearm_command("tracks").stdout
    assert json_lines(tonearm_command("tracks", "--json"))[0]["title"] == "a\x1b[2Jb\nc"


def test_an_export_restores_the_catalogue_and_a_cut_one_changes_nothing(
    tonearm_command, library, tmp_path
):
    tonearm_command("add", "music", "--artist=Given")
    assert tonearm_command("export", "backup.gz").returncode == 0
    (tmp_path / "cut.gz").write_bytes((tmp_path / "backup.gz").read_bytes()[:-3000])
    (tmp_path / "newer.gz").write_bytes(
        gzip.compress(b'{"format":"tonearm-catalogue","version":9}')
    )
    assert "damaged" in tonearm_command("import", "cut.gz", "--data=other").stderr
    assert "newer Tonearm" in tonearm_command("import", "newer.gz", "--data=other").stderr
    assert tonearm_command("tracks", "--data=other").stdout == ""

    tonearm_command("import", "backup.gz", "--data=other")
    for command in (["tracks", "--json"], ["similar", "--json", "music/beat-1.wav"]):
        assert (
            json_lines(tonearm_command(*command, "--data=other"))
            == json_lines(tonearm_command(*command))
            != []
        )


def test_csv_opens_in_a_spreadsheet_and_holds_no_formula(tonearm_command, library):
    tonearm_command("add", "music/beat-1.wav", "--id=@1", "--title==1+1", '--artist=Björk, "B"')
    printed = tonearm_command("tracks", "--csv").stdout
    assert printed.startswith("\ufeff")
    (row,) = csv.DictReader(printed[1:].splitlines())
    assert (row["track_id"], row["title"], row["artist"]) == ("'@1", "'=1+1", 'Björk, "B"')
