"""The Tonearm SDK: genres and sound-alike tracks, from the audio alone.

>>> with tonearm.Client("localhost:50051") as client:
...     client.classify("a.mp3").genre
"""

from tonearm.async_client import AsyncClient
from tonearm.bulk import Addition, NewTrack
from tonearm.client import Client, SubmittedJob
from tonearm.edits import Edit
from tonearm.errors import (
    AccessError,
    AudioError,
    DeadlineError,
    InvalidRequestError,
    NotFoundError,
    TonearmError,
    UnavailableError,
)
from tonearm.listening import Pcm
from tonearm.operations.jobs import AsyncSubmittedJob
from tonearm.playlists import m3u
from tonearm.results import Change, Classification, Failure, Job, Match, Model, Moment, Track

__all__ = [
    "AccessError",
    "Addition",
    "AsyncClient",
    "AsyncSubmittedJob",
    "AudioError",
    "Change",
    "Classification",
    "Client",
    "DeadlineError",
    "Edit",
    "Failure",
    "InvalidRequestError",
    "Job",
    "Match",
    "Model",
    "Moment",
    "NewTrack",
    "NotFoundError",
    "Pcm",
    "SubmittedJob",
    "TonearmError",
    "Track",
    "UnavailableError",
    "m3u",
]
