"""Blank slices and NaN voxels. Exports write them where data was lost, so nothing may be judged from them."""

from dataclasses import replace

import numpy as np

from ..core.geometry import unit
from .volume import AIR, Slices, Volume

PADDING = -1024  # what stands for no data, unless the scan has darker values
_PROBES = 16  # along each side of a plane, for a first look


def without_blanks(volume: Volume) -> Volume:
    """The volume with its blank slices interpolated and recorded as missing, and NaN voxels turned into padding.

    The given voxels are never changed, and are copied only if there is something to replace.
    """
    voxels = volume.voxels
    # Reordering a file's axes can leave the scanner's slices along any of them.
    lost = {axis: lost_planes(np.moveaxis(voxels, axis, 0)) for axis in _slice_axes(volume)}
    axis = next((axis for axis in lost if lost[axis].any()), None)
    has_nan = voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all()
    if axis is None and not has_nan:
        return volume

    voxels = voxels.copy()
    if has_nan:
        padding = min(plane.min(where=np.isfinite(plane), initial=PADDING) for plane in voxels)
        for plane in voxels:
            plane[~np.isfinite(plane)] = padding
    if axis is None:
        return replace(volume, voxels=voxels)
    planes, kept = np.moveaxis(voxels, axis, 0), np.flatnonzero(~lost[axis])
    darkest = min(planes[index].min() for index in kept)
    for index in np.flatnonzero(lost[axis]).tolist():
        is_between = kept[0] < index < kept[-1]
        planes[index] = plane_at(planes, kept, kept, index) if is_between else darkest
    return replace(volume, voxels=voxels, slices=_without_planes(volume, axis, lost[axis]))


def plane_at(planes: np.ndarray, rows: np.ndarray, heights: np.ndarray, height: float) -> np.ndarray:
    """Interpolates linearly between `planes[rows]`, which lie at the ascending `heights`."""
    place = float(np.interp(height, heights, np.arange(len(rows))))
    below = min(int(place), len(rows) - 2)
    weight = np.float32(place - below)
    plane = planes[rows[below]] * (1 - weight) + planes[rows[below + 1]] * weight
    return plane if planes.dtype.kind == "f" else plane.round()


def lost_planes(planes: np.ndarray) -> np.ndarray:
    """Along the first axis, which planes are blank. Air beyond the scan's ends is not, and neither is a blank scan."""
    strides = [max(1, side // _PROBES) for side in planes.shape[1:]]
    probes = planes[:, :: strides[0], :: strides[1]]
    lost = np.array([_is_blank(probe) and _is_blank(plane) for probe, plane in zip(probes, planes, strict=True)])
    shown = np.flatnonzero(~lost)
    if len(shown) < 2:
        return np.zeros_like(lost)
    if lost[0] or lost[-1]:
        seen = probes[shown][np.isfinite(probes[shown])]
        air = max(AIR, np.percentile(seen, 1)) if seen.size else AIR
        for index in (*range(shown[0]), *range(shown[-1] + 1, len(lost))):
            lost[index] = not planes[index].max() <= air
    return lost


def _is_blank(plane: np.ndarray) -> bool:
    """One value throughout, apart from NaN and from darker padding in all four corners."""
    values = plane[np.isfinite(plane)]
    if not values.size or (low := values.min()) == (high := values.max()):
        return True
    is_padded = (plane[:: len(plane) - 1, :: plane.shape[1] - 1] == low).all()
    is_high = values == high
    return bool(is_padded and is_high.mean() > 0.5 and (is_high | (values == low)).all())


def _normal(volume: Volume, axis: int) -> np.ndarray:
    """Of the planes along an axis of the voxel array."""
    return unit(np.linalg.inv(volume.affine)[2 - axis, :3])


def _slice_axes(volume: Volume) -> list[int]:
    """The axes along which the scanner's slices may lie: any, unless the volume has a record of them."""
    slices = volume.slices
    if slices is None or (not slices.thicknesses.any() and np.ptp(np.diff(slices.positions)) < 1e-3):
        return [0, 1, 2]
    return [max(range(3), key=lambda axis: abs(_normal(volume, axis) @ slices.normal))]


def _without_planes(volume: Volume, axis: int, lost: np.ndarray) -> Slices:
    """The record of the volume's slices, with a gap wherever planes are lost."""
    slices = volume.slices
    if slices is None or abs(_normal(volume, axis) @ slices.normal) < 0.5:
        slices = None
    normal = slices.normal if slices else _normal(volume, axis)
    centres = np.tile((volume.size - 1) / 2, (len(lost), 1))
    centres[:, 2 - axis] = np.arange(len(lost))
    heights = (centres @ volume.affine[:3, :3].T + volume.affine[:3, 3]) @ normal
    order = heights.argsort()
    slices = slices or Slices(normal, heights[order], np.zeros(len(lost)))
    is_kept = np.interp(slices.positions, heights[order], lost[order]) < 0.1
    is_kept[[0, -1]] = True  # so that lost planes at an end leave a gap too
    return Slices(normal, slices.positions[is_kept], slices.thicknesses[is_kept])
