"""Points are arrays of shape (..., 3); an affine is a 4 x 4 matrix that acts on columns."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

MIRROR = np.diag([-1.0, 1.0, 1.0])


def affine_of(linear: ArrayLike, offset: ArrayLike = 0.0) -> np.ndarray:
    affine = np.eye(4)
    affine[:3, :3] = linear
    affine[:3, 3] = offset
    return affine


def transform(affine: np.ndarray, points: ArrayLike) -> np.ndarray:
    return np.asarray(points) @ affine[:3, :3].T + affine[:3, 3]


def unit(vectors: ArrayLike) -> np.ndarray:
    return np.asarray(vectors) / np.linalg.norm(vectors, axis=-1, keepdims=True)


def distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points - others, axis=-1)


def present(points: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isnan(points).any(axis=-1))


def rotation(degrees: ArrayLike) -> np.ndarray:
    """Matrices for rotation vectors of shape (..., 3)."""
    vectors = np.asarray(degrees, dtype=float)
    matrices = Rotation.from_rotvec(vectors.reshape(-1, 3), degrees=True).as_matrix()
    return matrices.reshape(*vectors.shape, 3)


def fit(source: np.ndarray, target: np.ndarray, *, scale: bool = False) -> np.ndarray:
    """The rigid affine that best lays `source` on `target`, over the points that both have.

    It never mirrors. With `scale`, it also changes size.
    """
    shared = present(source) & present(target)
    source, target = source[shared], target[shared]
    source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    source, target = source - source_centre, target - target_centre
    linear = Rotation.align_vectors(target, source)[0].as_matrix()
    if scale:
        linear *= (source @ linear.T * target).sum() / (source**2).sum()
    return affine_of(linear, target_centre - linear @ source_centre)


def robust_fit(source: np.ndarray, target: np.ndarray, *, keep: int, scale: bool = False) -> np.ndarray:
    """Like `fit`, on the `keep` points that fit best, so that strays do not drag the rest."""
    source = source.copy()
    while True:
        affine = fit(source, target, scale=scale)
        misses = distances(transform(affine, source), target)
        if np.isfinite(misses).sum() <= keep:
            return affine
        source[np.nanargmax(misses)] = np.nan


def centred_grid(spacing: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """The affine of a grid whose middle is the origin."""
    return affine_of(np.diag(spacing), -spacing * (counts - 1) / 2)


def flattened(vectors: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Without their part along the unit vector `normal`."""
    return vectors - (vectors @ normal)[..., None] * normal
