"""Redraws an ear as the nearest normal one."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn

from ..catalogue.landmarks import Point
from .block import Block
from .layers import convolution, doubling
from .sampler import AIR_TO_BONE, Window, from_hounsfield


@dataclass(frozen=True)
class AutoencoderSpec:
    size: int = 64  # voxels along the cube
    latent: int = 128
    width: float = 24.0  # mm
    centre: Point = (-2.7, 6.2, 1.2)  # in the ear's frame; the cube holds the labyrinth and the vestibular aqueduct
    window: Window = AIR_TO_BONE
    unit_range: Window = (0, 2000)  # the HU that the network sees as 0 and 1
    floor: float = -0.05  # air and fluid then look alike, so an effusion is no error

    def block(self, size: int | None = None) -> Block:
        """The cube, with the network's own number of voxels or another."""
        size = size or self.size
        return Block((size, size, size), self.width / size, self.centre)


class Autoencoder(nn.Module):
    """The latent is small, so it cannot copy what it has never seen."""

    def __init__(self, spec: AutoencoderSpec) -> None:
        super().__init__()
        self.spec = spec
        halvings = spec.size.bit_length() - 3  # down to 4³
        downs, ups = (8, 16, 32, 48, 64)[-halvings:], (64, 64, 48, 24, 12)[:halvings]
        self.encoder = nn.Sequential(
            *convolution(1, downs[0], kernel=4, stride=2),
            *(layer for pair in pairwise(downs) for layer in convolution(*pair, kernel=3, stride=2)),
            nn.Flatten(),
            nn.Linear(64 * 4**3, spec.latent, bias=False),
            nn.BatchNorm1d(spec.latent),
        )
        self.decoder = nn.Sequential(
            nn.Linear(spec.latent, 64 * 4**3),
            nn.Unflatten(1, (64, 4, 4, 4)),
            *(layer for pair in pairwise(ups) for layer in doubling(*pair, kernel=4)),
            nn.ConvTranspose3d(ups[-1], 1, kernel_size=4, stride=2, padding=1),
        )

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def normalised(self, cubes: torch.Tensor) -> torch.Tensor:
        """Samples as the network takes them."""
        zero, one, top = map(from_hounsfield, (*self.spec.unit_range, self.spec.window[1]))
        return ((cubes - zero) / (one - zero)).clamp(self.spec.floor, (top - zero) / (one - zero))

    def forward(self, cubes: torch.Tensor) -> torch.Tensor:
        """Normalised cubes (n, z, y, x), in and out."""
        return 0.5 + 0.1 * self.decoder(self.encoder(cubes[:, None] - 0.5))[:, 0].float()
