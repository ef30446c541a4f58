"""The mel transformer: a convolutional stem, positional encoding and three attention layers."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from tonearm_server.audio.spectrogram import BAND_COUNT, PATCH_FRAMES
from tonearm_server.gaussian.gaussians import EMBEDDING_SIZE

WIDTH = EMBEDDING_SIZE // 2

_STEM_CHANNELS = (1, 16, 48, 64, 96)
_STEM_STRIDES = ((2, 2), (2, 2), (2, 2), (1, 2))  # (time, frequency)
_TOKEN_COUNT = PATCH_FRAMES // 8
_HEAD_COUNT = 4
_LAYER_COUNT = 3
_FEED_FORWARD_WIDTH = 640


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential()
        for (inputs, outputs), stride in zip(pairwise(_STEM_CHANNELS), _STEM_STRIDES, strict=True):
            convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
            self.stem.extend(nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(True)))
        self.to_token = nn.Linear(_STEM_CHANNELS[-1] * BAND_COUNT // 16, WIDTH)
        self.positions = nn.Parameter(0.02 * torch.randn(_TOKEN_COUNT, WIDTH))
        self.layers = nn.Sequential(*(_Layer() for _ in range(_LAYER_COUNT)))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, patches: Tensor) -> Tensor:
        """Map (batch, frames, bands) to embeddings (batch, 2 * WIDTH)."""
        image = (patches - 2)[..., None].permute(0, 3, 1, 2)
        columns = self.stem(image).permute(0, 2, 3, 1).flatten(2)
        tokens = self.norm(self.layers(self.to_token(columns) + self.positions))
        return torch.cat([tokens.mean(dim=1), tokens.amax(dim=1)], dim=-1)


class _Layer(nn.Module):
    """As `nn.TransformerEncoderLayer`, whose exported graph ONNX Runtime quantises only in part."""

    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, _FEED_FORWARD_WIDTH),
            nn.ReLU(),
            nn.Linear(_FEED_FORWARD_WIDTH, WIDTH),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.attend(tokens).unflatten(-1, (3, _HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        weights = (query @ key.transpose(-1, -2) * (WIDTH // _HEAD_COUNT) ** -0.5).softmax(-1)
        tokens = tokens + self.merge((weights @ value).transpose(1, 2).flatten(2))
        output: Tensor = tokens + self.feed_forward(tokens)
        return output
