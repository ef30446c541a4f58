"""Any number of synthetic analyses, each a mixture of a few given ones."""

import numpy as np

from tonearm.v1.track_pb2 import Analysis
from tonearm_server.gaussian.gaussians import Gaussians
from tonearm_server.gaussian.stored import from_message, to_message


def mixtures(parents, count, *, album_size=1, seed=0):
    """Yield the number of each mixture's main parent, and the mixture. An album shares parents."""
    random = np.random.default_rng(seed)
    timbres = np.array([from_message(one.timbre).pack() for one in parents])
    embeddings = np.array([np.frombuffer(one.embedding, "<f4") for one in parents])
    for number in range(count):
        if number % album_size == 0:
            chosen = random.integers(len(parents), size=4)
            album_weights = random.dirichlet([12, 2, 1, 1])
        weights = random.dirichlet(0.1 + 60 * album_weights)
        analysis = Analysis()
        analysis.CopyFrom(parents[chosen[0]])
        analysis.sha256 = f"{number:064x}"
        analysis.timbre.CopyFrom(to_message(Gaussians.unpack(weights @ timbres[chosen])))
        analysis.embedding = (weights @ embeddings[chosen]).astype("<f4").tobytes()
        yield int(chosen[0]), analysis
