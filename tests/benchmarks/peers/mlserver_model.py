"""What MLServer hosts: librosa's decoding and spectrogram, and our network in eager torch.

The weights are random, which takes the same time as trained ones.
"""

import io
import tempfile

import librosa
import numpy as np
import soundfile
import torch
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse

from tonearm_server.audio.samples import SAMPLE_RATE
from tonearm_server.audio.spectrogram import BAND_COUNT, FFT_SIZE, HOP_SIZE, PATCH_FRAMES, compress
from tonearm_server.gaussian.gaussians import EMBEDDING_SIZE
from tonearm_server.training.network import Encoder

_GENRE_COUNT = 10
_BATCH_PATCHES = 16


class Genres(MLModel):
    async def load(self):
        self._encoder = Encoder().eval()
        self._head = torch.nn.Linear(EMBEDDING_SIZE, _GENRE_COUNT)
        return True

    async def predict(self, payload):
        power = librosa.feature.melspectrogram(
            y=_decode(payload.inputs[0].data[0]),
            sr=SAMPLE_RATE,
            n_fft=FFT_SIZE,
            hop_length=HOP_SIZE,
            n_mels=BAND_COUNT,
        ).T
        frames = compress(power[: len(power) // PATCH_FRAMES * PATCH_FRAMES])
        patches = torch.from_numpy(np.ascontiguousarray(frames)).view(-1, PATCH_FRAMES, BAND_COUNT)
        with torch.inference_mode():
            embeddings = [self._encoder(batch) for batch in patches.split(_BATCH_PATCHES)]
            genres = self._head(torch.cat(embeddings).mean(dim=0)).softmax(-1)
        output = NumpyCodec.encode_output("genres", genres.numpy())
        return InferenceResponse(model_name=self.name, outputs=[output])


def _decode(content):
    try:
        return librosa.load(io.BytesIO(content), sr=SAMPLE_RATE)[0]
    except soundfile.LibsndfileError:  # AAC: librosa calls ffmpeg, which needs a path
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            return librosa.load(file.name, sr=SAMPLE_RATE)[0]
