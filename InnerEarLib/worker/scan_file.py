"""How a scan travels between Slicer and the worker."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from innerear.scan.volume import Slices, Volume

# The voxels have a file of their own: an .npz computes a checksum, which would freeze Slicer on a large scan.
VOXELS, GEOMETRY = "voxels.npy", "geometry.npz"


@dataclass(frozen=True)
class Warp:
    """A non-linear transform, which the worker applies because that is slow."""

    shape: np.ndarray  # of the warped voxels
    sources: np.ndarray  # [axis, k, j, i]: the source indices of each warped slice, on a coarse lattice

    def apply(self, voxels: np.ndarray) -> np.ndarray:
        down, across = (
            _interpolation_matrix(*sizes) for sizes in zip(self.sources.shape[2:], self.shape[1:], strict=True)
        )
        warped, air = np.empty(self.shape, voxels.dtype), voxels.min()
        for k, plane in enumerate(warped):
            sources = down @ self.sources[:, k] @ across.T
            ndimage.map_coordinates(voxels, sources, plane, order=1, mode="grid-constant", cval=air)
        return warped


def _interpolation_matrix(knots: int, count: int) -> np.ndarray:
    """The matrix that interpolates `knots` values to `count`."""
    return (1 - np.abs(np.linspace(0, knots - 1, count)[:, None] - np.arange(knots))).clip(0)


def write(folder: Path, volume: Volume, warp: Warp | None = None) -> None:
    """With a warp, the volume's affine and slices are those of the warped voxels."""
    extras = (vars(volume.slices) if volume.slices else {}) | (vars(warp) if warp else {})
    if volume.series is not None:
        extras["series"] = volume.series
    np.save(folder / VOXELS, volume.voxels)
    np.savez(folder / GEOMETRY, affine=volume.affine, **extras)


def read_and_delete(folder: Path) -> Volume:
    """Deletes the voxels' file, so that a patient's scan stays on disk no longer than needed."""
    with np.load(folder / GEOMETRY) as file:
        stored = dict(file)
    voxels = np.load(folder / VOXELS)
    (folder / VOXELS).unlink()
    if "shape" in stored:
        voxels = Warp(stored["shape"], stored["sources"]).apply(voxels)
    slices = Slices(stored["normal"], stored["positions"], stored["thicknesses"]) if "normal" in stored else None
    return Volume(voxels, stored["affine"], slices, int(stored["series"]) if "series" in stored else None)
