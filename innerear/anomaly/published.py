"""The four anomaly scores of López Diez et al. (2024)."""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

LAST_STATES = 10


def shape_disagreement(coefficients: np.ndarray) -> float:
    """D: the deviation of the distances between the runs' shape coefficients (runs, modes)."""
    return float(pdist(coefficients).std())


def landmark_hesitations(q_values: np.ndarray) -> np.ndarray:
    """u for each agent, from Q-values (steps, runs, agents, moves) that are NaN where an agent was at rest."""
    active = ~np.isnan(q_values[..., 0])
    states_left = active[::-1].cumsum(axis=0)[::-1]
    normalised = q_values / np.nanmax(q_values, axis=(0, 3), keepdims=True)
    last = np.where((states_left <= LAST_STATES)[..., None], normalised, np.nan)
    return np.nanstd(last, axis=(0, 1, 3))


def hesitation(q_values: np.ndarray) -> float:
    """U: the norm of the agents' u."""
    return float(np.linalg.norm(landmark_hesitations(q_values)))


def hesitation_weight(disagreements: np.ndarray, hesitations: np.ndarray) -> float:
    """w, which brings U to the magnitude of D on normal ears."""
    return float(np.median(disagreements) / np.median(hesitations))


def combined(disagreement: float, hesitation: float, weight: float) -> float:
    """C, from D, U and the weight w."""
    return float(np.hypot(disagreement, weight * hesitation))


def worst_patch_error(error: np.ndarray, patch: int, centres: np.ndarray | None = None) -> float:
    """A: the largest mean of the squared error over a patch.

    Args:
        error: A cube.
        patch: The patches' width in voxels.
        centres: The mask of the voxels on which patches are centred. Without it, they tile the cube.
    """
    if centres is None:
        return float(error.reshape((len(error) // patch, patch) * 3).mean(axis=(1, 3, 5)).max())
    return float(ndimage.uniform_filter(error, patch)[centres].max())
