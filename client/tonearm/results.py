"""What the SDK returns, and how each is read from its protobuf message."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, cast

from tonearm.v1 import classify_pb2, ingest_pb2, recommend_pb2, track_pb2

Verdict = Literal["genre", "unsure", "not_music"]
JobKind = Literal["add", "remove", "import", "relabel", "edit"]
JobState = Literal["receiving", "queued", "done", "failed"]
Ranking = Literal["blend", "timbre"]


@dataclass(frozen=True)
class Classification:
    """One model's answer. `genres` and `tags` hold probabilities, highest first."""

    verdict: Verdict
    genre: str | None  # None when the verdict is "not_music"
    confidence: float
    genres: dict[str, float]
    tags: dict[str, float]
    model: str
    model_version: str
    duration_seconds: float
    damaged: bool  # part of the file could not be read


@dataclass(frozen=True)
class Track(Classification):
    """A track in the catalogue, with the classification that was stored for it."""

    track_id: str
    artist: str
    title: str
    album: str
    labels: dict[str, str]  # the user's own
    corrected: bool  # `genre` is the user's, while `genres` stays the model's
    sha256: str
    size_bytes: int
    version: str
    stale: bool  # analysed by an earlier encoder: found by timbre alone until added again


@dataclass(frozen=True)
class Match(Track):
    """A track, and how it compares with the seeds or, in a playlist, with the track before."""

    distance: float  # what the list is ordered by
    similarity: float  # from 0 to 1 in any catalogue; unrelated music lies near 0.5
    shared_tags: tuple[str, ...]


@dataclass(frozen=True)
class Change:
    """A track as it now stands. Once it is applied, `cursor` is where to go on from."""

    track_id: str
    track: Track | None  # None if it is not in the catalogue
    cursor: str


@dataclass(frozen=True)
class Moment(Classification):
    """The answer for one stretch of a stream. Times count decoded audio from its start."""

    start_seconds: float
    end_seconds: float


@dataclass(frozen=True)
class Failure:
    reason: str
    message: str


@dataclass(frozen=True)
class Job:
    """One change to the catalogue, as it stood when it was read."""

    job_id: str
    kind: JobKind
    track_id: str
    state: JobState
    error: Failure | None
    version: str
    created: datetime


@dataclass(frozen=True)
class Model:
    name: str
    version: str
    genres: tuple[str, ...]
    trained_on: str
    is_default: bool


def read_classification(message: track_pb2.Classification) -> Classification:
    return Classification(**_classification_fields(message))


def read_track(message: track_pb2.Track) -> Track:
    return Track(**_track_fields(message))


def read_match(message: recommend_pb2.Match) -> Match:
    return Match(
        **_track_fields(message.track),
        distance=message.distance,
        similarity=message.similarity,
        shared_tags=tuple(message.shared_tags),
    )


def read_change(message: recommend_pb2.Change) -> Change:
    track = read_track(message.track) if message.HasField("track") else None
    return Change(message.track_id, track, message.cursor)


def read_moment(message: classify_pb2.Moment) -> Moment:
    return Moment(
        **_classification_fields(message.classification),
        start_seconds=round(message.start_seconds, 3),
        end_seconds=round(message.end_seconds, 3),
    )


def read_job(message: ingest_pb2.Job) -> Job:
    failure = message.failure
    return Job(
        job_id=message.job_id,
        kind=cast(JobKind, _short_name(ingest_pb2.Job.Kind.Name(message.kind))),
        track_id=message.track_id,
        state=cast(JobState, _short_name(ingest_pb2.Job.State.Name(message.state))),
        error=Failure(failure.reason, failure.message) if failure.reason else None,
        version=message.version,
        created=message.create_time.ToDatetime(UTC),
    )


def read_model(message: classify_pb2.Model) -> Model:
    return Model(
        message.name, message.version, tuple(message.genres), message.trained_on, message.is_default
    )


def _classification_fields(message: track_pb2.Classification) -> dict[str, Any]:
    return {
        "verdict": _short_name(track_pb2.Verdict.Name(message.verdict)),
        "genre": message.genre or None,
        "confidence": _rounded(message.confidence),
        "genres": _ranked(message.genres),
        "tags": _ranked(message.tags),
        "model": message.model,
        "model_version": message.model_version,
        "duration_seconds": round(message.duration_seconds, 3),
        "damaged": message.damaged,
    }


def _track_fields(message: track_pb2.Track) -> dict[str, Any]:
    metadata = message.metadata
    return _classification_fields(message.classification) | {
        "track_id": message.track_id,
        "artist": metadata.artist,
        "title": metadata.title,
        "album": metadata.album,
        "labels": {key: metadata.labels[key] for key in sorted(metadata.labels)},
        "corrected": bool(metadata.genre),
        "sha256": message.sha256,
        "size_bytes": message.size_bytes,
        "version": message.version,
        "stale": message.stale,
    }


def _short_name(enum_name: str) -> str:
    return enum_name.partition("_")[2].lower()


def _ranked(probabilities: Mapping[str, float]) -> dict[str, float]:
    ordered = sorted([(probabilities[name], name) for name in probabilities])
    return {name: _rounded(probability) for probability, name in reversed(ordered)}


def _rounded(probability: float) -> float:
    """To six places, several times as fast as `round`. A track has sixty of them."""
    return (probability * 1e6 + 0.5) // 1 / 1e6
