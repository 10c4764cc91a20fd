"""Redraws an ear as the nearest normal one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from ..core.geometry import affine_of, centred_grid
from .layers import convolution, doubling
from .sampler import WATER, Level, sample_blocks

WIDTH = 24.0  # mm
SIZE = 64  # of the error maps, whatever the autoencoder's own
SHAPE = (SIZE, SIZE, SIZE)
# The cube's centre in the ear's frame. It holds the labyrinth and the vestibular aqueduct.
CENTRE = affine_of(np.eye(3), (-2.7, 6.2, 1.2))
CUBE_GRID = CENTRE @ centred_grid(np.full(3, WIDTH / SIZE), SIZE)


@dataclass(frozen=True)
class AutoencoderSpec:
    size: int = SIZE  # voxels along the cube: SIZE, or twice that
    latent: int = 128

    @property
    def spacing(self) -> float:
        return WIDTH / self.size


class Autoencoder(nn.Module):
    """The latent is small, so it cannot copy what it has never seen."""

    def __init__(self, design: AutoencoderSpec) -> None:
        super().__init__()
        self.design = design
        halvings = design.size.bit_length() - 3  # down to 4³
        downs, ups = (8, 16, 32, 48, 64)[-halvings:], (64, 64, 48, 24, 12)[:halvings]
        self.encoder = nn.Sequential(
            *convolution(1, downs[0], kernel=4, stride=2),
            *(layer for pair in pairwise(downs) for layer in convolution(*pair, kernel=3, stride=2)),
            nn.Flatten(),
            nn.Linear(64 * 4**3, design.latent, bias=False),
            nn.BatchNorm1d(design.latent),
        )
        self.decoder = nn.Sequential(
            nn.Linear(design.latent, 64 * 4**3),
            nn.Unflatten(1, (64, 4, 4, 4)),
            *(layer for pair in pairwise(ups) for layer in doubling(*pair, kernel=4)),
            nn.ConvTranspose3d(ups[-1], 1, kernel_size=4, stride=2, padding=1),
        )

    def sample(self, levels: Sequence[Level], frames: ArrayLike) -> torch.Tensor:
        """A cube of this network's size from each level."""
        return sample_blocks(levels, frames, self.design.spacing, (self.design.size,) * 3)

    def forward(self, cubes: torch.Tensor) -> torch.Tensor:
        """(n, z, y, x) in the bone window, in and out."""
        return 0.5 + 0.1 * self.decoder(self.encoder(cubes[:, None] - 0.5))[:, 0].float()


def bone_window(cubes: torch.Tensor) -> torch.Tensor:
    """0 to 2000 HU as 0 to 1, with room for noise. Air and fluid look alike, so an effusion is no error."""
    return ((cubes - WATER) / 2).clamp(-0.05, 1.2)
