"""The track that a name on the command line means."""

from tonearm import AsyncClient
from tonearm.errors import unknown_track
from tonearm.sources import as_text, track_id_for


def ids_meant(name: str) -> tuple[str, str]:
    """A name is an id, or else the relative path of a file that was added."""
    return as_text(name), track_id_for(name)


async def known_id(client: AsyncClient, name: str) -> str:
    if not (tracks := await client.get_tracks(ids_meant(name))):
        raise unknown_track(as_text(name))
    return next(iter(tracks))
