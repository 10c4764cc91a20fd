"""The point distribution model: how normal landmark sets vary once position, rotation and size are gone."""

from dataclasses import dataclass

import numpy as np

from ..core.geometry import fit, transform

VARIANCE_KEPT = 0.9


@dataclass(frozen=True)
class ShapeModel:
    landmarks: tuple[str, ...]
    mean: np.ndarray  # (landmarks, 3), centred and of size 1
    modes: np.ndarray  # (modes, landmarks * 3), orthonormal rows

    @classmethod
    def learn(cls, landmarks: tuple[str, ...], shapes: np.ndarray) -> "ShapeModel":
        """Generalised Procrustes analysis, then principal components."""
        mean = _normalised(shapes[0])
        for _ in range(10):
            mean = _normalised(procrustes(shapes, mean).mean(axis=0))
        aligned = procrustes(shapes, mean).reshape(len(shapes), -1)
        _, deviations, modes = np.linalg.svd(aligned - aligned.mean(axis=0), full_matrices=False)
        explained = np.cumsum(deviations**2)
        return cls(landmarks, mean, modes[: np.searchsorted(explained, VARIANCE_KEPT * explained[-1]) + 1])

    def coefficients(self, shapes: np.ndarray) -> np.ndarray:
        """b = Φᵀ(x - mean) for each shape."""
        return (procrustes(shapes, self.mean) - self.mean).reshape(len(shapes), -1) @ self.modes.T


def procrustes(shapes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each shape moved, turned and scaled onto the target."""
    return np.array([transform(fit(shape, target, scale=True), shape) for shape in shapes])


def _normalised(shape: np.ndarray) -> np.ndarray:
    centred = shape - shape.mean(axis=0)
    return centred / np.linalg.norm(centred)
