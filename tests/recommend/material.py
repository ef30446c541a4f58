"""Analyses without audio: the encoder's reference songs, and synthetic tracks mixed from songs."""

import tempfile
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from tonearm.v1.recommend_pb2 import Search, Seed
from tonearm.v1.relay_pb2 import Fact
from tonearm.v1.track_pb2 import VERDICT_GENRE, Analysis, Classification, Gaussian
from tonearm_server.gaussian.gaussians import TIMBRE_SIZE
from tonearm_server.models.folder import ModelFolder
from tonearm_server.models.manifest import DEFAULT_MODEL, ENCODER, SHIPPED
from tonearm_server.recommend.catalogue import Catalogue
from tonearm_server.recommend.ranking import Ranker
from tonearm_server.recommend.recommender import Recommender

RANKER = Ranker()
_ENCODER, _HEAD = (ModelFolder.load(SHIPPED / name) for name in (ENCODER, DEFAULT_MODEL))
SONGS = _ENCODER.arrays["reference_embedding"], _ENCODER.arrays["reference_timbre"]

_positions = count()


def analyses_of(embeddings, timbres):
    genres, tags, arrays = _HEAD.manifest.labels, _ENCODER.manifest.labels, _ENCODER.arrays
    scores = embeddings @ _HEAD.arrays["weights"] + _HEAD.arrays["bias"]
    shares = softmax(scores / _HEAD.arrays["temperature"], axis=1)
    strengths = expit(embeddings @ arrays["readout_weights"] + arrays["readout_bias"])
    return [
        Analysis(
            sha256="0" * 64,
            encoder_id=RANKER.encoder_version,
            embedding=embedding.tobytes(),
            timbre=Gaussian(
                mean=timbre[:TIMBRE_SIZE].tobytes(), covariance=timbre[TIMBRE_SIZE:].tobytes()
            ),
            classification=Classification(
                verdict=VERDICT_GENRE,
                genre=genres[share.argmax()],
                confidence=share.max(),
                genres=dict(zip(genres, share.tolist(), strict=True)),
                tags=dict(zip(tags, strength.tolist(), strict=False)),
                duration_seconds=30,
            ),
        )
        for embedding, timbre, share, strength in zip(
            embeddings.astype("<f4"), timbres.astype("<f4"), shares, strengths, strict=True
        )
    ]


def mixed_analyses(track_count, seed, songs=SONGS):
    """Each is a random mean of three songs, moved by part of the difference between two others.

    Means alone would crowd the middle, and lie on a few flat sheets that are easy to search.
    """
    random = np.random.default_rng(seed)
    chosen = random.integers(len(songs[0]), size=(track_count, 5))
    shares = random.dirichlet([0.4] * 3, track_count)
    shift = random.uniform(0.1, 0.4, (track_count, 1))
    weights = np.hstack([shares, shift, -shift]).astype(np.float32)
    embeddings, timbres = (np.einsum("ts,tsv->tv", weights, part[chosen]) for part in songs)
    covariances = songs[1][chosen[:, :3], TIMBRE_SIZE:]  # a difference need not be positive
    timbres[:, TIMBRE_SIZE:] = np.einsum("ts,tsv->tv", weights[:, :3], covariances)
    return analyses_of(embeddings, timbres)


def analysis(song, **fields):
    (one,) = analyses_of(*(part[song : song + 1] for part in SONGS))
    one.MergeFrom(Analysis(version=str(song), **fields))
    return one


def added(song_numbers):
    return [Fact(track_id=f"t{song}", revision=1, analysis=analysis(song)) for song in song_numbers]


def apply(catalogue, facts):
    catalogue.check()
    catalogue.apply((next(_positions), fact) for fact in facts)


@contextmanager
def opened(facts=(), folder=None, ranker=RANKER, **options):
    with (
        tempfile.TemporaryDirectory() as temporary,
        closing(Catalogue(folder or Path(temporary), ranker, **options)) as catalogue,
    ):
        apply(catalogue, facts)
        yield catalogue


def nearest(catalogue, *seeds, **search):
    """Pairs of id and distance. A seed is an id or an analysis."""
    seeds = [Seed(track_id=one) if isinstance(one, str) else Seed(analysis=one) for one in seeds]
    catalogue.check()
    matches = Recommender(catalogue).similar(Search(**{"count": 10, **search}, seeds=seeds))
    return [(match.track.track_id, match.distance) for match in matches]


def names(pairs):
    return [name for name, _ in pairs]
