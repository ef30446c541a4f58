"""How job events and facts are written to the logs."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tonearm.edits import FIELDS
from tonearm.v1.ingest_pb2 import Failure
from tonearm.v1.relay_pb2 import Fact, JobEvent, Upload
from tonearm.v1.track_pb2 import Analysis, Metadata
from tonearm_server.faults import Fault
from tonearm_server.names import folded
from tonearm_server.relay.interface import Entry, Relay


@dataclass(frozen=True)
class Outcome:
    job_id: str
    revision: int
    result: Sequence[Fact] | Fault


def failure_for(fault: Fault) -> Failure:
    return Failure(reason=fault.reason, message=fault.message)


def fact_key(track_id: str, subject: str, revision: int) -> bytes:
    """Compaction keeps a key's last write, which need not be its newest; so each has its own."""
    return f"{hashlib.sha256(track_id.encode()).hexdigest()[:32]}/{subject}/{revision}".encode()


def subject_of(fact: Fact) -> str:
    """What a later fact about the track must be about to replace this one."""
    kind = fact.WhichOneof("subject")
    return f"label {folded(fact.label.key)}" if kind == "label" else fact.cleared or kind or ""


def given_facts(track_id: str, metadata: Metadata) -> list[Fact]:
    texts = {name: getattr(metadata, name) for name in FIELDS if metadata.HasField(name)}
    labels = [Fact.Label(key=key, value=value) for key, value in metadata.labels.items()]
    return [
        *(Fact(track_id=track_id, **{name: text}) for name, text in texts.items()),
        *(Fact(track_id=track_id, label=label) for label in labels),
    ]


def give(fact: Fact, metadata: Metadata) -> None:
    """The reverse of `given_facts`. Any other fact changes nothing."""
    kind = fact.WhichOneof("subject")
    if kind == "label" and fact.label.value:
        metadata.labels[fact.label.key] = fact.label.value
    elif kind in FIELDS and (kind != "genre" or fact.genre):
        setattr(metadata, kind, getattr(fact, kind))


def track_facts(track_id: str, metadata: Metadata, analysis: Analysis) -> list[Fact]:
    """The analysis goes last, so that a track never shows without what the user gave."""
    return [*given_facts(track_id, metadata), Fact(track_id=track_id, analysis=analysis)]


async def append_event(relay: Relay, event: JobEvent) -> int:
    """Return the position just after the event."""
    return await relay.jobs.append([Entry(event.SerializeToString())]) + 1


async def queue_upload(relay: Relay, upload: Upload, path: Path, size_bytes: int) -> int:
    """Store the audio with the event that says so. Returns as `append_event`."""
    queued = JobEvent.Queued(sha256=upload.sha256, size_bytes=size_bytes)
    event = JobEvent(job_id=upload.header.request_id, queued=queued)
    return await relay.audio.put(upload, path, Entry(event.SerializeToString())) + 1


async def complete_job(relay: Relay, job_id: str, revision: int, facts: Iterable[Fact]) -> int:
    return await end_jobs(relay, [Outcome(job_id, revision, list(facts))])


async def end_jobs(relay: Relay, outcomes: Sequence[Outcome]) -> int:
    """Make the facts durable, and only then say how each job ended. Returns as `append_event`."""
    entries = [entry for outcome in outcomes for entry in _fact_entries(outcome)]
    position = await relay.analyses.append(entries) + 1 if entries else 0
    events = [
        JobEvent(job_id=outcome.job_id, failed=failure_for(outcome.result))
        if isinstance(outcome.result, Fault)
        else JobEvent(job_id=outcome.job_id, done=position)
        for outcome in outcomes
    ]
    return await relay.jobs.append([Entry(event.SerializeToString()) for event in events]) + 1


def _fact_entries(outcome: Outcome) -> Iterator[Entry]:
    for fact in () if isinstance(outcome.result, Fault) else outcome.result:
        fact.job_id, fact.revision = outcome.job_id, outcome.revision
        key = fact_key(fact.track_id, subject_of(fact), outcome.revision)
        yield Entry(fact.SerializeToString(), key)
