"""What every reader checks and does as it fills a volume's voxels."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.errors import InputError
from .volume import Volume

MAX_VOXELS = 1024 * 1024 * 2048
MIN_SIDE = 8  # voxels
SEVERAL_VALUES = "The image has several values per voxel, as a colour picture does. Give the CT itself."
NO_GEOMETRY = "The image's header gives no usable voxel size or orientation. Export the scan again."


def check_size(size: Sequence[int]) -> None:
    """Refuses what is no volume, or too large. `size` is the number of voxels along each axis."""
    shown = " x ".join(map(str, size))
    if len(size) < 3 or min(size[:3]) < MIN_SIDE:
        raise InputError(f"The image is {shown} voxels, which is not a volume. Give the whole CT series.")
    if math.prod(size[3:]) > 1:
        raise InputError(f"The image is {shown} voxels: it has several frames. Save one frame on its own.")
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"The scan is {shown} voxels; the limit is 1024 x 1024 x 2048 in all. Crop it to the head.")


def is_usable(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and abs(np.linalg.det(affine)) > 1e-9)


def checked(volume: Volume) -> Volume:
    """The volume itself, unless its size or geometry is refused."""
    check_size(volume.size.tolist())
    if not is_usable(volume.affine):
        raise InputError(NO_GEOMETRY)
    if volume.voxels.dtype.kind == "c":
        raise InputError(SEVERAL_VALUES)
    return volume


def store_rescaled(voxels: np.ndarray, index: int, stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """Sets `voxels[index]` to `stored * slope + intercept`, and returns the voxels.

    16-bit voxels give way to a floating-point copy if they cannot hold the values, or would round them too much.
    """
    if voxels.dtype == np.int16:
        extremes = [float(value) * slope + intercept for value in (stored.min(), stored.max())]
        if stored.dtype.kind == "f" or abs(slope) < 0.1 or min(extremes) < -32768 or max(extremes) > 32767:
            voxels = voxels.astype(np.float32)
    if voxels.dtype == np.int16 and slope == 1 and intercept == round(intercept):
        np.add(stored, round(intercept), out=voxels[index], dtype=np.int32, casting="unsafe")
    else:
        values = stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)
        voxels[index] = values.round() if voxels.dtype == np.int16 else values
    return voxels
