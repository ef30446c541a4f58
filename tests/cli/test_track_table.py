import pytest

from tests.server_process import json_lines
from tonearm import NewTrack
from tonearm_server.cli.report import Report
from tonearm_server.cli.track_table import read_track_table
from tonearm_server.faults import SetupError

CLEAN = 'id,url,artist\n007,s3://b/1.mp3,Björk\n8,s3://b/2.mp3,"Earth, Wind"\n'
TRACKS = [
    NewTrack("s3://b/1.mp3", "007", artist="Björk"),
    NewTrack("s3://b/2.mp3", "8", artist="Earth, Wind"),
]


@pytest.fixture
def read(tmp_path):
    def read_bytes(content):
        (table := tmp_path / "tracks.csv").write_bytes(content)
        return read_track_table(table, Report(as_json=False))

    return read_bytes


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\n,,\n\n").encode(),
        (CLEAN + CLEAN).encode(),
        f"File,,\nSpring releases, 2027\n\n{CLEAN}".encode(),
        "sep=;\nID;URL;ARTIST;x\n007;s3://b/1.mp3;Björk;\n8;s3://b/2.mp3;Earth, Wind;x".encode(),
        "Artist\t Path \tid\nBjörk \ts3://b/1.mp3\t007\nEarth, Wind\ts3://b/2.mp3\t8\n".encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == TRACKS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row"),
        (b"1,a.mp3\n", "no header row"),
        (b"path,url\na,b\n", "two columns"),
        (b'path,title\na.mp3,"unclosed\nb.mp3,B\n', "quotation marks"),
        (b"PK\x03\x04" + bytes(range(256)), "not a text table"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(read, content, cause):
    with pytest.raises(SetupError, match=cause):
        read(content)


def test_a_bad_row_fails_alone_and_names_its_line(read, capsys):
    bad_rows = "9,,Nobody\n10,s3://b/3.mp3,Earth, Wind\n8,s3://b/other.mp3,\n"
    assert read((CLEAN + bad_rows).encode()) == TRACKS
    errors = capsys.readouterr().err
    for cause in ("Line 4 has no location", "Line 5 has more cells", "Line 6 repeats"):
        assert cause in errors


def test_a_path_is_found_however_its_accents_are_spelt(read, tmp_path):
    (tmp_path / "caf\u00e9.mp3").touch()
    assert read("path\ncafe\u0301.mp3".encode()) == [NewTrack(str(tmp_path / "caf\u00e9.mp3"))]


def test_new_metadata_needs_no_file_and_a_new_version_does(tonearm_command, library):
    def add(row):
        (library / "tracks.csv").write_text(f"id,path,version,title\n{row}\n")
        (line,) = json_lines(tonearm_command("add", "--from=music/tracks.csv", "--json"))
        return line.get("status") or line["error"]["reason"], line.get("title")

    assert add("1,beat-1.wav,v1,Old") == ("added", "Old")
    (library / "beat-1.wav").unlink()
    assert add("1,beat-1.wav,v1,Old") == ("unchanged", None)
    assert add("1,beat-1.wav,v1,New") == ("updated", "New")
    assert add("1,beat-1.wav,v2,New") == ("UNREADABLE", None)
