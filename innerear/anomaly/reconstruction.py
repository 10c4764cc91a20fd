"""Where an ear differs from the autoencoder's reconstruction of it."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.distance import cdist
from torch.nn import functional

from ..core.codec import NOT_STORED
from ..networks.autoencoder import Autoencoder
from ..networks.block import Block
from ..networks.devices import to_array
from ..scan.volume import Volume
from . import published


@dataclass(frozen=True)
class Reconstruction:
    error: Volume  # squared, once the scan's blur and noise are taken out
    worst_patch_error: float  # A
    block: Block  # the error's grid in the ear's frame
    mean_labyrinth: np.ndarray  # the scored landmarks' mean positions in that frame

    @property
    def nearest_landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        return nearest_landmarks(self.block, self.mean_labyrinth)


@dataclass(frozen=True)
class Reconstructor:
    network: Autoencoder = field(metadata=NOT_STORED)
    map_size: int  # voxels along the error map, whatever the network's own size
    smoothing: float  # of the residual, in voxels of the map
    fit_reach: float  # mm from the scored landmarks, within which brightness, contrast and blur are fitted
    fit_blurs: tuple[tuple[float, float, float], ...]  # the deviations (z, y, x) on offer to that fit, in voxels
    patch: int  # voxels of the map along each patch of the score A
    patch_reach: float | None  # mm from a scored landmark to those patches' centres; None if they tile the cube

    @torch.inference_mode()
    def reconstruct(self, scan: Volume, frame: np.ndarray, mean_labyrinth: np.ndarray) -> Reconstruction:
        """`frame` lays the mean labyrinth on this ear's."""
        spec, block = self.network.spec, self.network.spec.block(self.map_size)
        original = self.network.normalised(spec.block().of_scan(scan, frame, spec.window, self.network.device))
        redrawn = self.network(original)
        maps = torch.cat([original, redrawn, (original - redrawn) ** 2])
        voxels, redrawn_voxels, squared_error = to_array(functional.avg_pool3d(maps, spec.size // self.map_size))
        cube = Volume(voxels, frame @ block.grid)
        in_field = scan.contains(cube.positions(), margin=1)
        gaps = nearest_landmarks(block, mean_labyrinth)[1]
        centres = None if self.patch_reach is None else gaps < self.patch_reach
        residual = (voxels - self._matched(redrawn_voxels, voxels, gaps < self.fit_reach)) * in_field
        error = Volume(ndimage.gaussian_filter(residual, self.smoothing) ** 2, cube.affine)
        return Reconstruction(
            error, published.worst_patch_error(squared_error * in_field, self.patch, centres), block, mean_labyrinth
        )

    def _matched(self, redrawn: np.ndarray, original: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The redrawn ear with the scan's own brightness, contrast and blur, so that none of these counts as error."""
        blurred = (ndimage.gaussian_filter(redrawn, deviations) for deviations in self.fit_blurs)
        versions = np.stack([np.ones_like(redrawn), redrawn, *blurred], axis=-1)
        return versions @ np.linalg.lstsq(versions[where], original[where], rcond=None)[0]


def nearest_landmarks(block: Block, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each voxel of the block: the row of the nearest point, and its distance in mm."""
    return _nearest_landmarks(block, points.tobytes())


@lru_cache(maxsize=2)
def _nearest_landmarks(block: Block, points: bytes) -> tuple[np.ndarray, np.ndarray]:
    voxels = Volume(np.empty(block.shape), block.grid).positions().reshape(-1, 3)
    gaps = cdist(voxels, np.frombuffer(points).reshape(-1, 3))
    return gaps.argmin(axis=1).reshape(block.shape), gaps.min(axis=1).reshape(block.shape)
