"""The normal range, taken from normal ears that no model learned from, and the score that it defines."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry import MIRROR, affine_of, present
from ..landmarks import EAR, EAR_SETS, rows
from ..scan.volume import Volume
from . import published
from .autoencoder import CUBE_GRID, SIZE
from .examination import SCORED_ROWS, Examination

# The heatmap fades out between these distances from the labyrinth's landmarks, in mm.
HEATMAP_FADE = (4.5, 6.5)
LEAST_DEVIATION = 0.02  # of a log signal, in case the calibration ears happen to agree
LEAST_EXCESS = 1e-6  # deviations; lets an ear with no excess anywhere share its score evenly


@dataclass(frozen=True)
class NormalRange:
    """Each signal's logarithm in normal ears. Its mean is a line over the scan's resolution."""

    intercepts: np.ndarray  # (SIGNALS, SCORED), like the next two
    slopes: np.ndarray
    deviations: np.ndarray

    @classmethod
    def learn(cls, signals: np.ndarray, resolutions: np.ndarray) -> "NormalRange":
        logs = np.log(signals)
        slopes, intercepts = np.polyfit(resolutions, logs.reshape(len(logs), -1), 1).reshape(2, *logs.shape[1:])
        residuals = logs - intercepts - slopes * resolutions[:, None, None]
        return cls(intercepts, slopes, residuals.std(axis=0).clip(LEAST_DEVIATION))

    def score(self, signals: np.ndarray, resolution: float) -> tuple[float, np.ndarray]:
        """The root mean square of the landmarks' deviations above normal, and each one's share of it.

        A landmark's deviation is the median over its signals, so one stray run cannot raise an alarm.
        """
        deviations = (np.log(signals) - self.intercepts - self.slopes * resolution) / self.deviations
        excess = np.median(deviations, axis=0).clip(LEAST_EXCESS) ** 2
        return float(np.sqrt(excess.mean())), excess / excess.sum()


@dataclass(frozen=True)
class Calibration:
    normal: NormalRange
    threshold: float  # an ear that scores higher is atypical
    normal_scores: list[float]  # of the calibration ears, ascending
    hesitation_weights: dict[str, float]  # w for each landmark set
    normal_error: np.ndarray  # the root of each voxel's mean `Examination.error`

    def published_scores(self, ear: Examination) -> dict[str, dict[str, float | None]]:
        """D, U and C by landmark set; None for a set that the field cuts off."""
        scores: dict[str, dict[str, float | None]] = {name: dict.fromkeys(EAR_SETS) for name in "DUC"}
        for name, names in EAR_SETS.items():
            if present(ear.landmarks[rows(EAR, names)]).all():
                disagreement, hesitation = ear.disagreements[name], ear.hesitations[name]
                scores["D"][name], scores["U"][name] = disagreement, hesitation
                scores["C"][name] = published.combined(disagreement, hesitation, self.hesitation_weights[name])
        return scores

    def heatmap(self, ear: Examination, homes: np.ndarray) -> Volume:
        """The error around the labyrinth, in multiples of what normal ears have at the same place."""
        heat = ear.error.voxels / self.normal_error**2 * labyrinth_weights(homes)
        heatmap = Volume(heat.astype(np.float32), ear.error.affine)
        if np.linalg.det(heatmap.affine) > 0:
            return heatmap
        # A left ear was read in a mirror. The same voxels get right-handed axes, which any viewer takes.
        return Volume(heatmap.voxels[..., ::-1], heatmap.affine @ affine_of(MIRROR, (heatmap.size[0] - 1, 0, 0)))


def labyrinth_weights(homes: np.ndarray) -> np.ndarray:
    """1 at the autoencoder's voxels around the mean labyrinth, fading to 0 beyond."""
    shape = (SIZE,) * 3
    positions = Volume(np.empty(shape), CUBE_GRID).positions().reshape(-1, 3)
    return np.interp(cdist(positions, homes[SCORED_ROWS]).min(axis=1), HEATMAP_FADE, (1, 0)).reshape(shape)
