"""The input grid of a network that sees one fixed block of the ear."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..catalogue.landmarks import Point
from ..core.geometry import affine_of, centred_grid
from ..scan.volume import Volume
from .sampler import Level, Shape, Window, build_pyramid, sample_blocks


@dataclass(frozen=True)
class Block:
    shape: Shape
    spacing: float  # mm
    centre: Point  # in the ear's frame

    @property
    def placement(self) -> np.ndarray:
        """From coordinates about the block's centre to the ear's."""
        return affine_of(np.eye(3), self.centre)

    @property
    def grid(self) -> np.ndarray:
        """From voxel indices to the ear's coordinates."""
        return self.placement @ centred_grid(np.full(3, self.spacing), np.array(self.shape[::-1]))

    def corners(self, frame: np.ndarray) -> np.ndarray:
        """In LPS, for the ear that has this frame."""
        return Volume(np.broadcast_to(0, self.shape), frame @ self.grid).corners()

    def sample(self, levels: Sequence[Level], placements: ArrayLike, mode: str = "bilinear") -> torch.Tensor:
        """One block (z, y, x) from each level. Each of `placements` leads from the block's centre to LPS."""
        return sample_blocks(levels, placements, self.spacing, self.shape, mode)

    def of_scan(self, scan: Volume, frame: np.ndarray, window: Window, device: torch.device) -> torch.Tensor:
        """The block (1, z, y, x) of the ear that has this frame."""
        pyramid = build_pyramid(scan.crop(self.corners(frame), 2 * self.spacing), [self.spacing], device, window)
        return self.sample([pyramid[self.spacing]], [frame @ self.placement])
