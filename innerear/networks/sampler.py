"""Blocks of samples taken from a scan on demand, at any position, spacing and orientation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from ..core.geometry import affine_of
from ..scan.volume import AIR, Volume
from .devices import CPU, to_tensor

# Samples count thousands of HU above air: 0 is air or outside the field, 1 is water.
WATER = 1.0
HALVED_FROM = 4.0  # mm; a level this coarse is averaged from the one of half its spacing, which is far quicker
SLAB_VOXELS = 2**21  # converted to floating point at a time
INSIDE_BORDER = (slice(1, -1),) * 3

Shape = tuple[int, int, int]  # z, y, x
Window = tuple[float, float]  # HU; values beyond it are clipped
AIR_TO_BONE: Window = (-1000, 2400)


@dataclass(frozen=True)
class Level:
    """An image on the device, ready to be sampled.

    torch interpolates five times faster in a plane than in a volume. So the slices, each with a border of air, lie one
    below the other in a single tall picture, whose second channel is the same memory one slice on.
    """

    picture: torch.Tensor  # (1, 2, rows, columns)
    size: torch.Tensor  # voxels along i, j and k, with the border
    to_index: torch.Tensor  # 3 x 4, from LPS

    @classmethod
    def of(cls, voxels: torch.Tensor, affine: np.ndarray) -> "Level":
        return cls.of_padded(functional.pad(voxels, (1,) * 6), affine)

    @classmethod
    def of_padded(cls, padded: torch.Tensor, affine: np.ndarray) -> "Level":
        """Makes no copy. `affine` is that of the voxels inside the border."""
        depth, height, width = padded.shape
        picture = padded.as_strided((1, 2, (depth - 1) * height, width), (0, height * width, width, 1))
        to_index = affine_of(np.eye(3), 1) @ np.linalg.inv(affine)
        return cls(picture, to_tensor((width, height, depth), padded.device), to_tensor(to_index[:3], padded.device))


Pyramid = dict[float, Level]


def build_pyramid(
    volume: Volume, spacings: Sequence[float], device: torch.device = CPU, window: Window = AIR_TO_BONE
) -> Pyramid:
    """The scan, averaged down to suit each sample spacing. No level depends on which others are asked for.

    Args:
        volume: In HU.
        spacings: In mm.
        device: Where the levels are kept.
        window: The HU beyond which values are clipped before they are averaged.
    """
    pyramid: Pyramid = {}
    averaged: dict[tuple[int, ...], torch.Tensor] = {}  # by factors, which neighbouring spacings often share
    for spacing in spacings:
        finest, *coarser = _doublings(spacing)
        factors = _factors(volume.affine, finest)
        if tuple(factors) not in averaged:
            averaged[tuple(factors)] = _first_level(volume.voxels, factors, device, window)
        padded, affine = averaged[tuple(factors)], _pooled_affine(volume.affine, factors)
        voxels = padded[INSIDE_BORDER]
        for step in coarser:
            factors = _factors(affine, step)
            voxels, affine = _pooled(voxels, factors), _pooled_affine(affine, factors)
        pyramid[spacing] = Level.of(voxels, affine) if coarser else Level.of_padded(padded, affine)
    return pyramid


def _doublings(spacing: float) -> list[float]:
    return [*_doublings(spacing / 2), spacing] if spacing >= HALVED_FROM else [spacing]


def _factors(affine: np.ndarray, spacing: float) -> np.ndarray:
    """How many voxels along i, j and k are averaged into one."""
    return np.floor(spacing / np.linalg.norm(affine[:3, :3], axis=0) + 0.25).astype(int).clip(1)


def _pooled_affine(affine: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return affine @ affine_of(np.diag(factors), (factors - 1) / 2)


def from_hounsfield(value: float) -> float:
    """In the units of the samples."""
    return (value - AIR) / 1000


def sample(
    levels: Sequence[Level], centres: torch.Tensor, steps: torch.Tensor, shape: Shape, mode: str = "bilinear"
) -> torch.Tensor:
    """Blocks (levels, n, z, y, x) of samples.

    Args:
        levels: The images.
        centres: (levels, n, 3), in LPS.
        steps: (levels, n, 3, 3): the columns lead from one sample to the next along x, y and z.
        shape: Of each block.
        mode: "bilinear", or "nearest" for labels.
    """
    # Positions need every bit of float32.
    with torch.autocast(centres.device.type, enabled=False):
        to_index = torch.stack([level.to_index for level in levels])[:, None]
        placements = to_index[..., :3] @ torch.cat([steps, centres[..., None]], dim=-1)
        placements[..., 3] += to_index[..., 3]
        indices = _lattice(placements.transpose(1, 2).contiguous(), shape)
        grids, heights = _in_picture(indices, torch.stack([level.size for level in levels]), mode)
        # torch's CPU kernel shares only the batch axis among threads, so each plane is an item of the batch.
        grids = grids.view(len(levels), 2, -1, *shape[1:]).movedim(1, -1)
        blocks = heights.view(grids.shape[:-1])
        for level, grid, block in zip(levels, grids, blocks, strict=True):
            pictures = level.picture.float().expand(len(grid), -1, -1, -1)
            # With align_corners, CUDA would hand over to cuDNN, which copies the picture for each item.
            pairs = functional.grid_sample(pictures, grid, mode, align_corners=False)
            block.copy_(torch.lerp(pairs[:, 0], pairs[:, 1], block))
    return blocks.unflatten(1, (-1, shape[0]))


def _lattice(placements: torch.Tensor, shape: Shape) -> torch.Tensor:
    """One coordinate of every sample, from its steps along x, y and z and its value at the centre, (..., 4)."""
    z, y, x = (torch.arange(side, device=placements.device) - (side - 1) / 2 for side in shape)
    along_x, along_y, along_z, centre = placements[..., None, None].unbind(-3)
    plane = (centre + along_y * y[:, None] + along_x * x).flatten(-2)
    return (plane[..., None, :] + along_z * z[:, None]).flatten(-2)


def _in_picture(indices: torch.Tensor, sizes: torch.Tensor, mode: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Overwrites indices (levels, 3, n, samples) with places in the picture, -1 to 1, and heights above that slice."""
    i, j, k = (indices.round_() if mode == "nearest" else indices).unbind(1)
    width, height, depth = sizes[..., None, None].unbind(1)
    below = k.clamp_(min=0).clamp_(max=depth - 1).floor().clamp_(max=depth - 2)
    rows = height * (depth - 1)
    i.mul_(2 / width).add_(1 / width - 1)
    j.clamp_(min=0).clamp_(max=height - 1).addcmul_(below, height).mul_(2 / rows).add_(1 / rows - 1)
    return indices[:, :2], k.sub_(below)


def sample_blocks(
    levels: Sequence[Level], frames: ArrayLike, spacing: float, shape: Shape, mode: str = "bilinear"
) -> torch.Tensor:
    """One block (z, y, x) from each level, centred on its frame's origin and along its axes."""
    placed = to_tensor(frames, levels[0].picture.device)[:, None]
    return sample(levels, placed[..., :3, 3], placed[..., :3, :3] * spacing, shape, mode)[:, 0]


def _first_level(voxels: np.ndarray, factors: np.ndarray, device: torch.device, window: Window) -> torch.Tensor:
    """With a border of air. Slab by slab through one buffer, so that a large scan never has a floating-point copy."""
    pooled_planes = max(1, SLAB_VOXELS // (voxels[0].size * int(factors[2])))
    planes = pooled_planes * int(factors[2])
    level = torch.zeros((np.ceil(voxels.shape / factors[::-1]).astype(int) + 2).tolist(), device=device)
    buffer = np.empty((min(planes, len(voxels)), *voxels.shape[1:]), dtype=np.float32)
    for first, part in zip(range(0, len(voxels), planes), level[INSIDE_BORDER].split(pooled_planes), strict=True):
        slab = buffer[: len(voxels) - first]
        slab[:] = voxels[first : first + planes]
        scaled = torch.from_dlpack(slab).to(device).sub_(AIR).div_(1000).clamp_(*map(from_hounsfield, window))
        part.copy_(_pooled(scaled, factors))
    return level


def _pooled(voxels: torch.Tensor, factors: np.ndarray) -> torch.Tensor:
    if factors.max() == 1:
        return voxels
    kernel = np.minimum(factors[::-1], voxels.shape).tolist()
    return functional.avg_pool3d(voxels[None], kernel, ceil_mode=True)[0]
