"""A small U-Net that tells the inner ear's fluid spaces apart, whatever their shape."""

import numpy as np
import torch
from torch import nn

from ..catalogue.structures import Structure
from ..core.geometry import affine_of, centred_grid
from .layers import convolution, doubling
from .sampler import WATER

SHAPE = (72, 88, 88)
SPACING = 0.3  # mm
# The box's centre in the ear's frame. It holds the labyrinth, the aqueduct and the auditory canal.
CENTRE = affine_of(np.eye(3), (-0.5, 6.4, 1.2))
BOX_GRID = CENTRE @ centred_grid(np.full(3, SPACING), np.array(SHAPE[::-1]))


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def level(inputs: int, outputs: int, kernel: int) -> nn.Module:
            halving = convolution(inputs, outputs, kernel=kernel, stride=2)
            return nn.Sequential(*halving, *convolution(outputs, outputs, kernel=3, stride=1))

        self.downs = nn.ModuleList([level(1, 32, 4), level(32, 48, 3), level(48, 64, 3)])
        self.context = nn.Sequential(*convolution(64, 64, kernel=3, stride=1))
        self.ups = nn.ModuleList(nn.Sequential(*doubling(a, b, kernel=2)) for a, b in [(64, 48), (48, 32)])
        self.merges = nn.ModuleList(nn.Sequential(*convolution(n, n, kernel=3, stride=1)) for n in (48, 32))
        self.scores = nn.ConvTranspose3d(32, 8, kernel_size=4, stride=2, padding=1)  # 8 channels suit the hardware

    def forward(self, boxes: torch.Tensor) -> torch.Tensor:
        """Logits (n, structures, z, y, x) for boxes (n, z, y, x)."""
        maps, skips = (boxes - WATER)[..., None].permute(0, 4, 1, 2, 3), []
        for down in self.downs:
            skips.append(maps := down(maps))
        maps = self.context(skips.pop())
        for up, merge in zip(self.ups, self.merges, strict=True):
            maps = merge(up(maps) + skips.pop())
        return self.scores(maps)[:, : len(Structure)].float()
