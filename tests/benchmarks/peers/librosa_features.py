"""Paper B's 57 features of a file, by plain librosa calls that share one transform."""

import librosa
import numpy as np

from tests.benchmarks.peers.answering import answer_with_seconds


def features(path):
    samples, rate = librosa.load(path)
    spectrum = librosa.stft(samples)
    magnitude = np.abs(spectrum)
    power = magnitude**2
    decibels = librosa.power_to_db(librosa.feature.melspectrogram(S=power, sr=rate))
    series = [
        librosa.feature.chroma_stft(S=power, sr=rate),
        librosa.feature.rms(y=samples),
        librosa.feature.spectral_centroid(S=magnitude, sr=rate),
        librosa.feature.spectral_bandwidth(S=magnitude, sr=rate),
        librosa.feature.spectral_rolloff(S=magnitude, sr=rate),
        librosa.feature.zero_crossing_rate(samples),
        *(librosa.istft(part) for part in librosa.decompose.hpss(spectrum)),
        *librosa.feature.mfcc(S=decibels, n_mfcc=20),
    ]
    onsets = librosa.onset.onset_strength(S=decibels, sr=rate)
    tempo = librosa.feature.tempo(onset_envelope=onsets, sr=rate)
    return np.concatenate([tempo, *([one.mean(), one.var()] for one in series)])


if __name__ == "__main__":
    answer_with_seconds(features)
