"""Random changes to the position and grey values of sampled blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from innerear.core.geometry import rotation
from innerear.networks.block import Block
from innerear.networks.devices import to_tensor
from innerear.networks.sampler import WATER, Level
from innerear.scan.volume import Volume


@dataclass(frozen=True)
class Jitter:
    """Standard deviations of a random affine change to a block's frame."""

    turn: float  # degrees
    strain: float
    shift: float  # mm

    def applied(self, frames: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        moves = np.tile(np.eye(4), (len(frames), 1, 1))
        moves[:, :3, :3] = rotation(rng.normal(scale=self.turn, size=(len(frames), 3)))
        moves[:, :3] += rng.normal(size=(len(frames), 3, 4)) * (*[self.strain] * 3, self.shift)
        return np.array(frames) @ moves


def vary_intensity(cubes: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Other bone densities, grey offsets and noise for each item along the first axis."""
    ranges, shape = [(0.96, 1.04), (-0.3, 0.3), (0, 0.55)], (len(cubes), *[1] * (cubes.dim() - 1))
    gain, contrast, noise = to_tensor([rng.uniform(*each, shape) for each in ranges], cubes.device)
    varied = torch.addcmul(cubes * gain, (cubes - WATER).clamp_(min=0), contrast)
    return varied.addcmul_(torch.rand_like(cubes).sub_(0.5), noise**2)


def scanned_level(scanned: Volume | None, device: torch.device) -> Level | None:
    """An `EarCase`'s mask, ready to be sampled. The seam counts as not scanned."""
    return Level.of(to_tensor(scanned.voxels >= 1, device, np.uint8), scanned.affine) if scanned else None


def scanned_masks(block: Block, levels: Sequence[Level | None], frames: np.ndarray, like: torch.Tensor) -> torch.Tensor:
    """For a batch of blocks: 1 at the voxels that may count in a loss, and 0 elsewhere."""
    masks = torch.ones_like(like, dtype=torch.float32)
    for mask, level, frame in zip(masks, levels, frames, strict=True):
        if level:
            mask.copy_(block.sample([level], frame[None], "nearest")[0])
    return masks
