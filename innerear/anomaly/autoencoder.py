"""Redraws an ear as the nearest normal one."""

import numpy as np
import torch
from torch import nn

from ..agents.network import convolution
from ..agents.sampler import WATER, Pyramid
from ..roi.boxes import SMALL_CUBE, centred_grid

SIZE = 64
SPACING = SMALL_CUBE / SIZE
CUBE_GRID = centred_grid(np.full(3, SPACING), SIZE)
LATENT = 96


class Autoencoder(nn.Module):
    """Learns departures from the mean ear. The latent is small, so it cannot copy what it has never seen."""

    mean: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(SIZE, SIZE, SIZE))
        self.encoder = nn.Sequential(
            nn.Conv3d(1, 16, kernel_size=4, stride=4),
            nn.ReLU(inplace=True),
            *convolution(16, 32, kernel=3, stride=2),
            *convolution(32, 48, kernel=3, stride=2),
            nn.Flatten(),
            nn.Linear(48 * 4**3, LATENT),
        )
        self.decoder = nn.Sequential(
            nn.Linear(LATENT, 48 * 4**3),
            nn.Unflatten(1, (48, 4, 4, 4)),
            *_doubling(48, 48),
            *_doubling(48, 32),
            *convolution(32, 32, kernel=3, stride=1),
            nn.ConvTranspose3d(32, 1, kernel_size=4, stride=4),
        )

    def forward(self, cubes: torch.Tensor) -> torch.Tensor:
        """(n, z, y, x) in, and out."""
        return self.mean + 0.2 * self.decoder(self.encoder(5 * (cubes - self.mean)[:, None]))[:, 0].float()


def _doubling(inputs: int, outputs: int) -> list[nn.Module]:
    return [
        nn.ConvTranspose3d(inputs, outputs, kernel_size=4, stride=2, padding=1, bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
    ]


def sample_cube(pyramid: Pyramid, frame: np.ndarray) -> torch.Tensor:
    return pyramid.sample(frame[None, :3, 3], frame[None, :3, :3], SPACING, SIZE)


def bone_window(cubes: torch.Tensor) -> torch.Tensor:
    """0 to 2000 HU as 0 to 1. Air and fluid look alike, so an effusion or an air cell is no error."""
    return ((cubes - WATER) / 2).clamp(0, 1)
