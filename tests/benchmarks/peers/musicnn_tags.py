"""musicnn's tags for a file. Its own `extractor` would build and load the model at every call."""

from pathlib import Path

import musicnn
import numpy as np
import tensorflow.compat.v1 as tf
from musicnn import configuration, extractor, models

from tests.benchmarks.peers.answering import answer_with_seconds

_MODEL = "MSD_musicnn"
_PATCH_FRAMES = 187  # its default of 3 s
_BATCH_PATCHES = 10


def load(output=lambda layers: tf.nn.sigmoid(layers[0])):
    patches = tf.placeholder(tf.float32, [None, _PATCH_FRAMES, configuration.N_MELS])
    with tf.name_scope("model"):
        layers = models.define_model(patches, False, _MODEL, len(configuration.MSD_LABELS))
    wanted = output(layers)
    session = tf.Session()
    tf.train.Saver().restore(session, f"{Path(musicnn.__file__).parent / _MODEL}/")

    def tag(path):
        batch, _ = extractor.batch_data(path, _PATCH_FRAMES, _PATCH_FRAMES)
        parts = np.array_split(batch, -(-len(batch) // _BATCH_PATCHES))
        return np.concatenate([session.run(wanted, {patches: part}) for part in parts]).mean(axis=0)

    return tag


if __name__ == "__main__":
    answer_with_seconds(load())
