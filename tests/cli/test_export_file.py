import gzip
import json

import pytest
from google.protobuf import json_format

from tests.recommend.material import analysis, mixed_analyses
from tonearm.v1.track_pb2 import CatalogueModel, PortableTrack
from tonearm_server.cli.export_file import header_line, survey, track_batches, track_line
from tonearm_server.faults import SetupError

HEADER = header_line(CatalogueModel())


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (file := tmp_path / "export.gz").write_bytes(gzip.compress("".join(lines).encode(), 1))
        return file

    return save


def test_a_line_is_protobuf_s_own_json_and_reads_back_to_the_last_bit(saved):
    odd = analysis(1, classification={"tags": {"a": float("inf"), "b": -3}, "genres": {"c": 1e-30}})
    tracks = [
        PortableTrack(track_id=f"é{n}", analysis=one, metadata={"labels": {"tags": "1"}})
        for n, one in enumerate([*mixed_analyses(300, 0), odd, {"classification": {}}, None])
    ]
    lines = list(map(track_line, tracks))
    assert list(map(json.loads, lines)) == [
        json_format.MessageToDict(one, preserving_proto_field_name=True) for one in tracks
    ]
    model = CatalogueModel(name="own", arrays=b"\xff")
    file = saved(header_line(model), *lines)
    assert survey(file) == (model, len(tracks))
    first, second = track_batches(file)
    assert first + second == tracks


@pytest.mark.parametrize(
    "line",
    [
        "[]",
        "{",
        '{"track_id": "a", "track_id": "b"}',
        '{"analysis": 1}',
        *(
            f'{{"analysis": {{"classification": {{"tags": {tags}}}}}}}'
            for tags in ('{"a": "x"}', '{"a": 1e60}', '{"a": NaN}', "[0.5]", '{"\\ud800": 0.5}')
        ),
    ],
)
def test_a_track_that_is_not_valid_is_named_by_its_number(saved, line):
    with pytest.raises(SetupError, match=r"Track 2 of .* is not valid"):
        list(track_batches(saved(HEADER, "{}\n", line)))


@pytest.mark.parametrize("header", ["", "[]", "{}", HEADER.replace("{}", '{"name": 1}')])
def test_a_bad_header_is_refused_before_any_track_is_read(saved, header):
    with pytest.raises(SetupError, match="is damaged"):
        survey(saved(header))
