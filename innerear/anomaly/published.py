"""The four anomaly scores of López Diez et al. (2024)."""

import numpy as np
from scipy.spatial.distance import pdist

LAST_STATES = 10


def shape_disagreement(coefficients: np.ndarray) -> float:
    """D: the deviation of the distances between the runs' shape coefficients (runs, modes)."""
    return float(pdist(coefficients).std())


def hesitation(q_values: np.ndarray) -> float:
    """U, from Q-values (steps, runs, agents, moves) that are NaN where an agent was at rest."""
    active = ~np.isnan(q_values[..., 0])
    states_left = active[::-1].cumsum(axis=0)[::-1]
    normalised = q_values / np.nanmax(q_values, axis=(0, 3), keepdims=True)
    last = np.where((states_left <= LAST_STATES)[..., None], normalised, np.nan)
    return float(np.linalg.norm(np.nanstd(last, axis=(0, 1, 3))))


def hesitation_weight(disagreements: np.ndarray, hesitations: np.ndarray) -> float:
    """w, which brings U to the magnitude of D on normal ears."""
    return float(np.median(disagreements) / np.median(hesitations))


def combined(disagreement: float, hesitation: float, weight: float) -> float:
    """C"""
    return float(np.hypot(disagreement, weight * hesitation))


def worst_patch_error(error: np.ndarray, patch: int) -> float:
    """A: the largest mean of the squared error over the patches, `patch` voxels wide, that tile the cube."""
    patches = error.reshape((len(error) // patch, patch) * 3)
    return float(patches.mean(axis=(1, 3, 5)).max())
