import librosa
import numpy as np
import pytest

from tonearm_server.training.papers.cache import Cache
from tonearm_server.training.papers.tabular_features import song_features

pytestmark = pytest.mark.training


def by_librosa(y):
    feature = librosa.feature
    series = [
        feature.chroma_stft(y=y),
        feature.rms(y=y),
        feature.spectral_centroid(y=y),
        feature.spectral_bandwidth(y=y),
        feature.spectral_rolloff(y=y),
        feature.zero_crossing_rate(y),
        *librosa.effects.hpss(y),
        *feature.mfcc(y=y),
    ]
    return [*feature.tempo(y=y), *(f(one) for one in series for f in (np.mean, np.var))]


@pytest.mark.parametrize("clip", ["classical/classical.00030.mp3", "hiphop/hiphop.00002.mp3"])
def test_the_57_features_equal_librosas(real_data, tmp_path, clip):
    path = real_data / "gtzan" / clip
    features = song_features(path, Cache(tmp_path))
    assert features.shape == (10, 57)
    samples, rate = librosa.load(path)
    for index in (0, 4, 9):
        expected = by_librosa(samples[3 * rate * index :][: 3 * rate])
        assert features[index] == pytest.approx(expected, rel=1e-4, abs=1e-7)
