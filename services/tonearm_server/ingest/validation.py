"""Checks on what callers send, so that no record in the relay can stall its readers."""

import math
from collections.abc import Sequence
from pathlib import Path

from tonearm.edits import FIELDS
from tonearm.v1.ingest_pb2 import Edit
from tonearm.v1.track_pb2 import CatalogueModel, Metadata, PortableTrack
from tonearm_server.faults import Fault, Reason, SetupError
from tonearm_server.gaussian.stored import check_analysis
from tonearm_server.models.labeller import Labeller
from tonearm_server.models.manifest import ENCODER, head_folders, read_manifest
from tonearm_server.names import folded

MAX_REQUEST_ID_CHARACTERS = 128
MAX_TRACK_ID_CHARACTERS = 4096
MAX_TEXT_CHARACTERS = 1000

_MAX_LABEL_COUNT = 200
_MAX_KEY_CHARACTERS = 100
_MAX_EDIT_COUNT = 1000
_MAX_ANALYSIS_BYTES = 64 << 10
_MAX_MODEL_BYTES = 500_000  # it must fit one of Kafka's records


def check_text(name: str, text: str, limit: int = MAX_TEXT_CHARACTERS) -> None:
    if len(text) > limit:
        raise Fault(Reason.INVALID_REQUEST, f"The {name} is over {limit:,} characters. Shorten it.")


def check_request_id(request_id: str) -> None:
    if not request_id:
        raise Fault(Reason.INVALID_REQUEST, "There is no request id. Give one, such as a UUID.")
    check_text("request id", request_id, MAX_REQUEST_ID_CHARACTERS)


def check_track_id(track_id: str) -> None:
    if not track_id:
        raise Fault(Reason.INVALID_REQUEST, "There is no track id. Give one.")
    check_text("track id", track_id, MAX_TRACK_ID_CHARACTERS)


def check_metadata(metadata: Metadata, max_label_count: float = _MAX_LABEL_COUNT) -> None:
    for name in FIELDS:
        check_text(name, getattr(metadata, name))
    if len(metadata.labels) > max_label_count:
        raise Fault(
            Reason.INVALID_REQUEST, f"Give a track at most {max_label_count} labels a call."
        )
    if metadata.genre.isspace():
        raise Fault(Reason.INVALID_REQUEST, "The genre is blank. Name one, or clear it.")
    for key, value in metadata.labels.items():
        check_text("label's key", key, _MAX_KEY_CHARACTERS)
        check_text(f"label {key!r}", value)
    if len({folded(key) for key in metadata.labels} - {""}) < len(metadata.labels):
        raise Fault(Reason.INVALID_REQUEST, "A label's key is blank or given twice. Rename it.")


def check_edits(edits: Sequence[Edit]) -> None:
    if len(edits) > _MAX_EDIT_COUNT:
        raise Fault(Reason.INVALID_REQUEST, f"Edit at most {_MAX_EDIT_COUNT:,} tracks a call.")
    if len({edit.track_id for edit in edits}) < len(edits):
        raise Fault(Reason.INVALID_REQUEST, "A track is edited twice in one call. Join the edits.")
    for edit in edits:
        check_track_id(edit.track_id)
        check_metadata(edit.metadata)
        unset = [name for name in FIELDS if not edit.metadata.HasField(name)]
        if wrong := set(edit.clear).difference(unset):
            raise Fault(
                Reason.INVALID_REQUEST,
                f"Cannot clear {min(wrong)[:100]!r}. Name one of {', '.join(FIELDS)} "
                "that the edit does not set.",
            )


def check_portable(track: PortableTrack) -> None:
    check_track_id(track.track_id)
    check_metadata(track.metadata, math.inf)  # several edits may have added up to more
    try:
        if track.analysis.ByteSize() > _MAX_ANALYSIS_BYTES:
            raise ValueError("it is too large")
        check_analysis(track.analysis)
    except ValueError as error:
        raise Fault(
            Reason.INVALID_REQUEST,
            f"The analysis of {track.track_id[:200]!r} is not valid: {error}. Export it again.",
        ) from error


def check_model(model: CatalogueModel, models: Path) -> None:
    check_text("model's name", model.name)
    if not model.name or not (model.arrays or model.name in head_folders(models)):
        raise Fault(
            Reason.UNKNOWN_MODEL,
            f"There is no model {model.name!r}. Choose from {', '.join(head_folders(models))}, "
            "or give a folder from `tonearm train`.",
        )
    if model.ByteSize() > _MAX_MODEL_BYTES:
        raise Fault(Reason.INVALID_REQUEST, "The model is over 500 KB. Train it on fewer genres.")
    try:
        if not Labeller.for_catalogue(model, models).fits(read_manifest(models / ENCODER).version):
            raise SetupError("The model fits another encoder than the server's. Train it again.")
    except SetupError as error:
        raise Fault(Reason.INVALID_REQUEST, str(error)) from error
