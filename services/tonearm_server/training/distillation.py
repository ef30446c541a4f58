"""Teach the transformer to hear, through noise, what the teacher hears in clean audio."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tonearm_server.audio.spectrogram import BAND_COUNT, PATCH_FRAMES
from tonearm_server.gaussian.gaussians import EMBEDDING_SIZE
from tonearm_server.training.corpus import Kind
from tonearm_server.training.frame_bytes import BYTE_SCALE
from tonearm_server.training.lessons import NO_GENRE, SHIFT_FRAMES, Lessons
from tonearm_server.training.network import Encoder
from tonearm_server.training.teacher import PENULTIMATE_COUNT, TAG_COUNT

logger = logging.getLogger(__name__)

_BATCH_SIZE = 96
_NOISY_SHARE = 0.3
_MUFFLED_SHARE = 0.15
_SIDE_LOSS_WEIGHT = 0.1
_CHECKPOINT_STEPS = 500


class Student(nn.Module):
    """The encoder, with linear read-outs of the teacher's outputs, the genre and `is music`."""

    target_mean: Tensor
    target_scale: Tensor

    def __init__(self, lessons: Lessons, genre_count: int) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.teacher_head = nn.Linear(EMBEDDING_SIZE, lessons.targets.shape[1])
        self.genre_head = nn.Linear(EMBEDDING_SIZE, genre_count)
        self.music_head = nn.Linear(EMBEDDING_SIZE, 1)
        targets = torch.from_numpy(lessons.targets[lessons.kinds == Kind.MUSIC.value])
        self.register_buffer("target_mean", targets.mean(dim=0))
        self.register_buffer("target_scale", targets.std(dim=0).clamp(min=0.1))

    def loss(self, patches: Tensor, targets: Tensor, genres: Tensor, is_music: Tensor) -> Tensor:
        with torch.autocast(patches.device.type, torch.bfloat16):
            embeddings = self.encoder(patches).float()
        wanted = ((targets - self.target_mean) / self.target_scale).clamp(-6, 6)
        errors = (self.teacher_head(embeddings) - wanted).square()
        parts = errors.tensor_split([PENULTIMATE_COUNT, -TAG_COUNT], dim=1)
        genre_loss = functional.cross_entropy(
            self.genre_head(embeddings), genres, ignore_index=NO_GENRE, label_smoothing=0.1
        ).nan_to_num()
        music_loss = functional.binary_cross_entropy_with_logits(
            self.music_head(embeddings)[:, 0], is_music.float()
        )
        imitation = parts[0].mean() + parts[1].mean() + 0.5 * parts[2].mean()
        loss: Tensor = (
            imitation + _SIDE_LOSS_WEIGHT * genre_loss + 3 * _SIDE_LOSS_WEIGHT * music_loss
        )
        return loss


def distil(
    student: Student, courses: Sequence[Lessons], *, step_count: int, rate: float, checkpoint: Path
) -> None:
    """Train in place, going on from `checkpoint` if it exists. Muon takes the hidden matrices."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    student.to(device)
    matrices: list[Tensor] = [p for p in student.encoder.layers.parameters() if p.ndim == 2]
    matrices.append(student.encoder.to_token.weight)
    others = [p for p in student.parameters() if all(p is not matrix for matrix in matrices)]
    student.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0.02, fused=True),
    ]
    parts: list[nn.Module | torch.optim.Optimizer] = [student, *optimisers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    student.train()
    batches = _Batches(courses, np.random.default_rng(done))
    losses = []
    for step in range(done + 1, step_count + 1):
        loss = student.loss(*(part.to(device) for part in batches.draw()))
        student.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(step / 200, 1.01 - step / step_count)
            optimiser.step()
        losses.append(loss.item())
        if step % _CHECKPOINT_STEPS == 0 or step == step_count:
            logger.info("Step %d of %d: loss %.3f", step, step_count, np.mean(losses))
            losses = []
            partial = checkpoint.with_suffix(".partial")
            torch.save((step, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
    student.cpu().eval()


class _Batches:
    def __init__(self, courses: Sequence[Lessons], random: np.random.Generator) -> None:
        self._random = random
        self._patches = [patch for course in courses for patch in course.patches]
        self._targets = np.concatenate([course.targets for course in courses])
        self._genres = np.concatenate([course.genres for course in courses])
        self._kinds = np.concatenate([course.kinds for course in courses])
        self._noises = np.flatnonzero(self._kinds == Kind.NOISE.value)

    def draw(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        chosen = self._random.integers(len(self._patches), size=_BATCH_SIZE)
        power = self._power(chosen)
        noisy_count = round(_BATCH_SIZE * _NOISY_SHARE)
        power[:noisy_count] = self._with_noise(power[:noisy_count])
        muffled_count = round(_BATCH_SIZE * _MUFFLED_SHARE)
        cutoffs = torch.randint(BAND_COUNT * 3 // 4, BAND_COUNT, (muffled_count, 1, 1))
        power[-muffled_count:] *= torch.arange(BAND_COUNT) < cutoffs
        power *= 10 ** (0.15 * torch.randn(_BATCH_SIZE, 1, 1))
        return (
            (power + 1).log() / math.log(10),
            torch.from_numpy(self._targets[chosen]),
            torch.from_numpy(self._genres[chosen]),
            torch.from_numpy(self._kinds[chosen] == Kind.MUSIC.value),
        )

    def _power(self, chosen: np.ndarray) -> Tensor:
        shifts = self._random.integers(SHIFT_FRAMES + 1, size=len(chosen))
        rows = [self._patches[i][s : s + PATCH_FRAMES] for i, s in zip(chosen, shifts, strict=True)]
        return (torch.from_numpy(np.stack(rows)).float() * (math.log(10) / BYTE_SCALE)).exp() - 1

    def _with_noise(self, power: Tensor) -> Tensor:
        """Add recorded or coloured noise at 0 to 25 dB SNR, keeping the total level."""
        noise = self._power(self._random.choice(self._noises, len(power)))
        coloured = noise[: len(power) // 4]
        slopes = 3 * torch.rand(len(coloured), 1, 1)
        coloured.exponential_().mul_(10 ** (-slopes * torch.linspace(0, 1, BAND_COUNT)))
        ratios = 10 ** (-2.5 * torch.rand(len(power), 1, 1))
        noise *= power.mean((1, 2), keepdim=True) / (noise.mean((1, 2), keepdim=True) + 1)
        return (power + ratios * noise) / (1 + ratios)
