"""How well two boxes, or two outlines, agree."""

from dataclasses import replace

import numpy as np
from scipy.stats import qmc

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
    """Of the whole labyrinth, on the truth's grid. NaN if the truth has none."""
    true = truth.voxels > 0
    if not true.any():
        return np.nan
    mask = replace(found, voxels=(found.voxels > 0).astype(np.float32))
    shared = (true & (mask.resample(truth.affine, true.shape, outside=0).voxels > 0.5)).sum()
    found_voxels = mask.voxels.sum() * abs(np.linalg.det(found.affine) / np.linalg.det(truth.affine))
    return float(min(2 * shared / (true.sum() + found_voxels), 1))
