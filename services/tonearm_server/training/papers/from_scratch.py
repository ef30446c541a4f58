"""Trains the transformer on genres alone, with Adam and cross-entropy, as paper B does."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tonearm_server.audio.spectrogram import PATCH_FRAMES, Spectrogram
from tonearm_server.gaussian.gaussians import EMBEDDING_SIZE, Array
from tonearm_server.models.encoder import Network
from tonearm_server.training.export import export_encoder
from tonearm_server.training.frame_bytes import BYTE_SCALE
from tonearm_server.training.network import Encoder
from tonearm_server.training.papers.noisy_pieces import Pieces
from tonearm_server.training.papers.splits import Indices

_LEARNING_RATE = 1e-3
_WARM_UP_SHARE = 0.1
_CALIBRATION_COUNT = 32


class GenreTransformer(nn.Module):
    def __init__(self, genre_count: int) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.head = nn.Linear(EMBEDDING_SIZE, genre_count)

    @torch.no_grad()
    def predict(self, pieces: Pieces) -> Indices:
        patches = (torch.from_numpy(_spectrogram(piece).patches()) for piece in pieces)
        return self._genres([self.encoder(one).numpy() for one in patches])

    def predict_in_int8(self, pieces: Pieces, *, heard: Pieces) -> Indices:
        """Export and run the encoder as the shipped one is, calibrated on training pieces."""
        chosen = np.linspace(0, len(heard) - 1, _CALIBRATION_COUNT).astype(int)
        typical = [_spectrogram(heard[index]).patches() for index in np.unique(chosen)]
        with tempfile.TemporaryDirectory() as folder:
            export_encoder(self.encoder, typical, graph := Path(folder, "encoder.onnx"))
            network = Network(graph)
        return self._genres([network(_spectrogram(piece)) for piece in pieces])

    @torch.no_grad()
    def _genres(self, embeddings_by_piece: list[Array]) -> Indices:
        logits: Tensor = self.head(torch.from_numpy(np.mean(embeddings_by_piece, axis=1)))
        return logits.argmax(dim=1).numpy()


def train(
    pieces: Pieces, genres: Indices, *, step_count: int, batch_size: int, seed: int
) -> GenreTransformer:
    """Each step reads one patch from a random place in each of `batch_size` pieces."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    model = GenreTransformer(int(genres.max()) + 1)
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    has_bfloat16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    for step in range(step_count):
        chosen = random.integers(len(pieces), size=batch_size)
        starts = random.integers(pieces.shape[1] - PATCH_FRAMES + 1, size=(batch_size, 1))
        patches = pieces[chosen[:, None], starts + np.arange(PATCH_FRAMES)]
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
            embeddings = model.encoder(torch.from_numpy(patches) / BYTE_SCALE).float()
        loss = functional.cross_entropy(model.head(embeddings), torch.from_numpy(genres[chosen]))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        done = (step + 0.5) / step_count
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(done / _WARM_UP_SHARE, 1 - done)
        optimiser.step()
    return model.eval()


def _spectrogram(piece: Pieces) -> Spectrogram:
    return Spectrogram([np.divide(piece, BYTE_SCALE, dtype=np.float32)])
