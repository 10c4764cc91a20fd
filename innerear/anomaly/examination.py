"""Runs the models of normal ears over one ear, and gathers what they make of it."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from ..agents.ear import PUBLISHED_RUNS, TURNED_RUNS, find_ear
from ..agents.network import QNetwork
from ..agents.sampler import Pyramid
from ..agents.search import Search
from ..geometry import distances, robust_fit, transform
from ..landmarks import EAR, EAR_SETS, rows
from ..scan.volume import Volume
from ..tensors import to_array
from . import autoencoder, published
from .autoencoder import CUBE_GRID, Autoencoder
from .shape_model import ShapeModel

REACH = 42.0  # mm from the ROI's centre: the 80 mm cube, and a voxel more

# The landmarks behind our score. Set B varies too much in normal ears, or is too fine for most scans.
SCORED = (*EAR_SETS["set_a"], *EAR_SETS["labyrinth"])
SCORED_ROWS = rows(EAR, SCORED)
SIGNALS = ("doubt", "drift", "spread", "displacement", "reconstruction")


@dataclass(frozen=True)
class EarModels:
    agents: QNetwork
    homes: np.ndarray  # each landmark's mean place in the ear's frame, in mm
    shapes: dict[str, ShapeModel]
    autoencoder: Autoencoder


@dataclass(frozen=True)
class Examination:
    landmarks: np.ndarray  # in the order of EAR; NaN outside the field
    signals: np.ndarray  # (SIGNALS, SCORED): all positive, and larger when less normal
    error: Volume  # the squared reconstruction error, with noise smoothed out first
    disagreements: dict[str, float]  # D for each landmark set
    hesitations: dict[str, float]  # U for the same
    worst_patch_error: float  # A


def ear_pyramid(scan: Volume, frame: np.ndarray, spacings: tuple[float, ...], device: torch.device) -> Pyramid:
    return Pyramid(scan.crop(frame[:3, 3], REACH), (*spacings, autoencoder.SPACING), device)


def labyrinth_frame(frame: np.ndarray, homes: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The ear's frame, turned and moved so that the mean labyrinth lies on this one."""
    found = transform(np.linalg.inv(frame), landmarks[SCORED_ROWS])
    return frame @ robust_fit(homes[SCORED_ROWS], found, keep=len(SCORED) - 4)


@torch.inference_mode()
def examine(models: EarModels, scan: Volume, frame: np.ndarray, rng: np.random.Generator) -> Examination:
    pyramid = ear_pyramid(scan, frame, models.agents.team.spacings, models.autoencoder.mean.device)
    found = find_ear(models.agents, pyramid, frame, models.homes, rng)
    landmarks = np.median(found.positions, axis=0)
    fitted = labyrinth_frame(frame, models.homes, landmarks)

    cube = autoencoder.bone_window(autoencoder.sample_cube(pyramid, fitted))
    residual = Volume(to_array(cube - models.autoencoder(cube))[0], fitted @ CUBE_GRID)
    residual.voxels[~scan.contains(residual.positions(), margin=1)] = 0
    error = Volume(ndimage.gaussian_filter(residual.voxels, 1.2) ** 2, residual.affine)

    runs = {name: found.select(PUBLISHED_RUNS, rows(EAR, names)) for name, names in EAR_SETS.items()}
    return Examination(
        landmarks=np.where(scan.contains(landmarks)[:, None], landmarks, np.nan),
        signals=_signals(found, landmarks, transform(fitted, models.homes), error)[:, SCORED_ROWS],
        error=error,
        disagreements={
            name: published.shape_disagreement(models.shapes[name].coefficients(run.positions))
            for name, run in runs.items()
        },
        hesitations={name: published.hesitation(run.q_values) for name, run in runs.items()},
        worst_patch_error=published.worst_patch_error(residual.voxels**2),
    )


def _signals(found: Search, landmarks: np.ndarray, expected: np.ndarray, error: Volume) -> np.ndarray:
    """The constants are floors, below which a difference means nothing."""
    by_scale = np.median(found.estimates, axis=1)
    nearby_error = ndimage.gaussian_filter(error.voxels, 1.5)
    at_expected = ndimage.map_coordinates(nearby_error, error.to_index(expected).T[::-1], order=1, mode="nearest")
    signals = {
        "doubt": np.median(found.doubts, axis=1).mean(axis=0).clip(0) + 0.05,
        "drift": distances(by_scale[0], by_scale[-1]) + 0.2,
        "spread": distances(found.positions[TURNED_RUNS], landmarks).mean(axis=0) + 0.1,
        "displacement": distances(landmarks, expected) + 0.3,
        "reconstruction": np.sqrt(at_expected) + 0.02,
    }
    return np.array([signals[name] for name in SIGNALS])
