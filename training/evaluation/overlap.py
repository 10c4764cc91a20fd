"""How well two boxes, or two outlines, agree."""

import numpy as np
from scipy import ndimage
from scipy.stats import qmc

from innerear.core.geometry import transform
from innerear.records.result import Box
from innerear.scan.volume import Volume


def box_overlap(one: Box, other: Box) -> tuple[float, float]:
    """IoU and Dice of two boxes in space, from an even spread of points in the first."""
    local = (qmc.Sobol(3, scramble=False).random_base2(14) + 2**-15 - 0.5) * one.size
    points = one.centre + local @ np.reshape(one.orientation, (3, 3)).T
    in_other = (points - other.centre) @ np.reshape(other.orientation, (3, 3))
    inside = (np.abs(in_other) <= np.array(other.size) / 2).all(axis=1)
    shared, total = inside.mean() * np.prod(one.size), np.prod(one.size) + np.prod(other.size)
    return float(shared / (total - shared)), float(2 * shared / total)


def dice(found: Volume, truth: Volume) -> float:
    """Of the whole labyrinth, by nearest neighbour on the truth's grid. NaN if the truth has none."""
    true = truth.voxels > 0
    if not true.any():
        return np.nan
    centres = transform(truth.affine, np.argwhere(true)[:, ::-1])
    shared = (
        ndimage.map_coordinates(found.voxels, found.to_index(centres)[:, ::-1].T, order=0, mode="grid-constant") > 0
    )
    found_voxels = np.count_nonzero(found.voxels) * abs(np.linalg.det(found.affine) / np.linalg.det(truth.affine))
    return float(min(2 * shared.sum() / (true.sum() + found_voxels), 1))
