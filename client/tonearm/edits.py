"""Changes to what is known of a track, and how they are packed into calls."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from tonearm.searches import one_or_many
from tonearm.v1 import ingest_pb2, track_pb2

Field = Literal["artist", "title", "album", "genre"]
FIELDS: tuple[Field, ...] = get_args(Field)

_BATCH_COUNT = 1000
_BATCH_BYTES = 1 << 20


class EditFields(TypedDict, total=False):
    artist: str | None
    title: str | None
    album: str | None
    genre: str | None
    labels: Mapping[str, str | None]
    clear: Field | Iterable[Field]


@dataclass(frozen=True)
class Edit:
    """Whatever is left out stays as it is."""

    track_id: str
    artist: str | None = None
    title: str | None = None
    album: str | None = None
    genre: str | None = None  # a correction, which stands in for the model's genre
    labels: Mapping[str, str | None] = field(default_factory=dict)  # None removes one
    clear: Field | Iterable[Field] = ()  # back to the file's tag, or to the model's genre


def edit_batches(edits: Iterable[Edit]) -> Iterator[list[ingest_pb2.Edit]]:
    """A second edit of one track goes in a later call, so that it wins."""
    batch: dict[str, ingest_pb2.Edit] = {}
    batch_bytes = 0
    for edit in edits:
        if len(batch) == _BATCH_COUNT or batch_bytes > _BATCH_BYTES or edit.track_id in batch:
            yield list(batch.values())
            batch, batch_bytes = {}, 0
        metadata = track_pb2.Metadata(
            artist=edit.artist,
            title=edit.title,
            album=edit.album,
            genre=edit.genre,
            labels={key: "" if value is None else str(value) for key, value in edit.labels.items()},
        )
        batch[edit.track_id] = message = ingest_pb2.Edit(
            track_id=edit.track_id, metadata=metadata, clear=one_or_many(edit.clear)
        )
        batch_bytes += message.ByteSize()
    if batch:
        yield list(batch.values())
