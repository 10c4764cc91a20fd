"""Runs the models of normal ears over one ear, and gathers what they make of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.distance import cdist
from torch.nn import functional

from ..agents.ear import find_ear
from ..agents.search import Search
from ..catalogue.landmarks import EAR, EAR_SETS, rows
from ..core.geometry import distances, present, robust_fit, transform
from ..networks.autoencoder import CENTRE, CUBE_GRID, SHAPE, SIZE, Autoencoder, bone_window
from ..networks.devices import to_array
from ..networks.q_network import QNetwork
from ..networks.sampler import Pyramid, build_pyramid
from ..scan.volume import Volume
from . import published
from .shape_model import ShapeModel

REACH = 42.0  # mm from the ROI's centre: the 80 mm cube, and a voxel more
FADE = (3.5, 5.5)  # mm from the nearest scored landmark, between which the autoencoder stops counting
SMOOTHING = 1.3  # voxels

# The landmarks behind our score. Set B varies too much in normal ears, or is too fine for most scans.
SCORED = (*EAR_SETS["set_a"], *EAR_SETS["labyrinth"])
SCORED_ROWS = rows(EAR, SCORED)


@dataclass(frozen=True)
class EarModels:
    agents: QNetwork
    mean_positions: np.ndarray  # each landmark's mean place in the ear's frame, in mm
    shapes: dict[str, ShapeModel]
    autoencoder: Autoencoder


@dataclass(frozen=True)
class Examination:
    search: Search
    landmarks: np.ndarray  # in the order of EAR; set B's are NaN outside the field
    fitted: np.ndarray  # the frame that lays the mean labyrinth on this one
    doubts: np.ndarray  # of the SCORED agents, at the finest scale
    displacements: np.ndarray  # of their landmarks from the fitted mean, in mm
    error: Volume  # the squared reconstruction error, once blur and noise are taken out
    disagreements: dict[str, float]  # D for each landmark set
    hesitations: dict[str, float]  # U for the same
    worst_patch_error: float  # A


def ear_pyramid(scan: Volume, frame: np.ndarray, spacings: Sequence[float], device: torch.device) -> Pyramid:
    return build_pyramid(scan.crop(frame[:3, 3], REACH), spacings, device)


def labyrinth_frame(frame: np.ndarray, mean_positions: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The ear's frame, turned and moved so that the mean labyrinth lies on this one."""
    found = transform(np.linalg.inv(frame), landmarks[SCORED_ROWS])
    return (
        frame @ robust_fit(mean_positions[SCORED_ROWS], found, keep=len(SCORED) - 5)
        if present(found).sum() > 3
        else frame
    )


def labyrinth_weights(mean_positions: np.ndarray) -> np.ndarray:
    """1 at the autoencoder's voxels around the mean labyrinth, fading to 0 beyond."""
    return np.interp(nearest_landmarks(mean_positions)[1], FADE, (1, 0))


def nearest_landmarks(mean_positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the autoencoder's voxels: its nearest scored landmark of the mean ear, and how far that is."""
    return _nearest_landmarks(mean_positions[SCORED_ROWS].tobytes())


@lru_cache(maxsize=2)
def _nearest_landmarks(points: bytes) -> tuple[np.ndarray, np.ndarray]:
    gaps = cdist(Volume(np.empty(SHAPE), CUBE_GRID).positions().reshape(-1, 3), np.frombuffer(points).reshape(-1, 3))
    return gaps.argmin(axis=1).reshape(SHAPE), gaps.min(axis=1).reshape(SHAPE)


@torch.inference_mode()
def examine(
    models: EarModels, scan: Volume, pyramid: Pyramid, frame: np.ndarray, rng: np.random.Generator
) -> Examination:
    found = find_ear(models.agents, pyramid, frame, models.mean_positions, rng)
    landmarks = np.median(found.positions, axis=0)
    fitted = labyrinth_frame(frame, models.mean_positions, landmarks)

    window = bone_window(models.autoencoder.sample([pyramid[models.autoencoder.design.spacing]], [fitted @ CENTRE]))
    drawing = models.autoencoder(window)
    maps = functional.avg_pool3d(torch.cat([window, drawing, (window - drawing) ** 2]), window.shape[-1] // SIZE)
    voxels, redrawn, squared_error = to_array(maps)
    cube = Volume(voxels, fitted @ CUBE_GRID)
    seen = scan.contains(cube.positions(), margin=1)
    residual = cube.voxels - _matched(redrawn, cube.voxels, nearest_landmarks(models.mean_positions)[1] < FADE[0])

    runs = {name: found.select(rows(EAR, names)) for name, names in EAR_SETS.items()}
    # The planes and calipers need every scored landmark, even where its agent has strayed from the field.
    inside, expected = scan.only_inside(landmarks), transform(fitted, models.mean_positions)
    inside[SCORED_ROWS] = np.where(np.isnan(inside), expected, inside)[SCORED_ROWS]
    return Examination(
        search=found,
        landmarks=inside,
        fitted=fitted,
        doubts=np.median(found.doubts[-1], axis=0)[SCORED_ROWS],
        displacements=distances(landmarks, expected)[SCORED_ROWS],
        error=Volume(ndimage.gaussian_filter(residual * seen, SMOOTHING) ** 2, cube.affine),
        disagreements={
            name: published.shape_disagreement(models.shapes[name].coefficients(run.positions))
            for name, run in runs.items()
        },
        hesitations={name: published.hesitation(run.q_values) for name, run in runs.items()},
        worst_patch_error=published.worst_patch_error(squared_error * seen),
    )


def _matched(redrawn: np.ndarray, cube: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The redrawn ear with the scan's own brightness, contrast and blur, so that none of these counts as error."""
    blurs = (ndimage.gaussian_filter(redrawn, deviation) for deviation in (1.5, (2, 0, 0)))
    versions = np.stack([np.ones_like(redrawn), redrawn, *blurs], axis=-1)
    return versions @ np.linalg.lstsq(versions[where], cube[where], rcond=None)[0]
