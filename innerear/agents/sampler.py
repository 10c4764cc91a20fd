"""Cubes of samples taken from a scan on demand, at any position, spacing and orientation."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from ..geometry import affine_of, transform
from ..scan.volume import AIR, Volume
from ..tensors import CPU, to_tensor

# Samples count thousands of HU above air: 0 is air or outside the field, 1 is water.
WATER = 1.0
DENSEST_BONE = 3.4


class Pyramid:
    """A scan, averaged down to suit each sample spacing."""

    def __init__(self, volume: Volume, spacings: Sequence[float], device: torch.device = CPU) -> None:
        self.device = device
        level = to_tensor(volume.voxels, device)[None, None].sub_(AIR).div_(1000).clamp_(0, DENSEST_BONE)
        affine = volume.affine
        self._levels: dict[float, tuple[torch.Tensor, np.ndarray]] = {}
        for spacing in sorted(spacings):
            voxel = np.linalg.norm(affine[:3, :3], axis=0)
            factors = np.floor(spacing / voxel + 0.25).astype(int).clip(1, level.shape[:1:-1])
            if factors.max() > 1:
                level = functional.avg_pool3d(level, factors[::-1].tolist())
                affine = affine @ affine_of(np.diag(factors), (factors - 1) / 2)
            size = np.array(level.shape[:1:-1])
            index_to_grid = affine_of(np.diag(2 / size), 1 / size - 1)
            self._levels[spacing] = level, index_to_grid @ np.linalg.inv(affine)

    def sample(self, centres: np.ndarray, axes: np.ndarray, spacing: float, size: int) -> torch.Tensor:
        """Cubes of shape (n, size, size, size), indexed [z, y, x] along the columns of their `axes`."""
        level, to_grid = self._levels[spacing]
        steps = (to_grid[:3, :3] @ axes * spacing).transpose(0, 2, 1)
        placements = to_tensor(np.concatenate([steps, transform(to_grid, centres)[:, None]], axis=1), self.device)
        grid = _lattice(size, self.device) @ placements
        # torch's CPU kernel shares only the batch axis among threads.
        levels = level.expand(len(grid), -1, -1, -1, -1)
        return functional.grid_sample(levels, grid.view(-1, size, size, size, 3), align_corners=False)[:, 0]


@cache
def _lattice(size: int, device: torch.device) -> torch.Tensor:
    """Rows of (x, y, z, 1), centred on the origin."""
    offsets = np.indices((size,) * 3).reshape(3, -1)[::-1].T - (size - 1) / 2
    return to_tensor(np.column_stack([offsets, np.ones(len(offsets))]), device)
