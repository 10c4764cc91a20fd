"""The normal range, taken from normal ears that no model learned from, and the score that it defines."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..catalogue.landmarks import EAR, EAR_SETS, rows
from ..core.geometry import present
from ..scan.volume import Volume
from . import published
from .examination import SCORED, Examination, nearest_landmarks

SIGNALS = ("doubt", "displacement", "reconstruction")
# A normal aqueduct is too thin for its agent to be sure of, so only the reconstruction counts there.
COUNTED = np.array(
    [[signal == "reconstruction" or name != "aqueduct_midpoint" for name in SCORED] for signal in SIGNALS]
)
LEAST_DEVIATION = 0.02  # of a log signal, in case the calibration ears happen to agree
LEAST_EXCESS = 1e-6  # deviations; lets an ear with no excess anywhere share its score evenly
MOST_EXCESS = 4.0  # deviations; one lost agent cannot raise an alarm alone
MOST_UNFAMILIAR = 2.5  # deviations that are put down to the scan, if most landmarks share them

# In mm from the nearest scored landmark.
OWN_REACH = 3.0  # the errors that count for a landmark
LEVEL_REACH = 3.5  # those that say how noisy the scan is
HEATMAP_FADE = (3.0, 4.5)
TYPICAL_LEVEL = 0.2  # the median of the error over `normal_error` in a scan of ordinary quality


def signals(ear: Examination, normal_error: np.ndarray, mean_positions: np.ndarray) -> np.ndarray:
    """(SIGNALS, SCORED): larger when less normal. The constants are floors, below which a difference means nothing."""
    nearest, gaps = nearest_landmarks(mean_positions)
    error, level = _relative_error(ear, normal_error, gaps)
    peaks = ndimage.maximum(error, np.where(gaps < OWN_REACH, nearest, -1), np.arange(len(SCORED)))
    return np.array([ear.doubts.clip(0) + 0.05, ear.displacements + 0.3, np.sqrt(peaks / level + 2.2)])


def _relative_error(ear: Examination, normal_error: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, float]:
    """The error in multiples of the normal one, and its median, which noise raises and a malformation hardly does."""
    error = ear.error.voxels / normal_error**2
    return error, max(float(np.median(error[gaps < LEVEL_REACH])), 1e-6)


@dataclass(frozen=True)
class NormalRange:
    """Each signal's logarithm in normal ears. Its mean is a line over the scan's resolution."""

    intercepts: np.ndarray  # (SIGNALS, SCORED), like the next two
    slopes: np.ndarray
    deviations: np.ndarray

    @classmethod
    def learn(cls, signals: np.ndarray, resolutions: np.ndarray, slopes: np.ndarray | None = None) -> "NormalRange":
        logs = np.log(signals)
        if slopes is None:
            slopes = np.polyfit(resolutions, logs.reshape(len(logs), -1), 1)[0].reshape(logs.shape[1:])
        levelled = logs - slopes * resolutions[:, None, None]
        return cls(levelled.mean(axis=0), slopes, levelled.std(axis=0).clip(LEAST_DEVIATION))

    def score(self, signals: np.ndarray, resolution: float) -> tuple[float, np.ndarray]:
        """The root mean square of the landmarks' deviations above normal, and each one's share of it."""
        deviations = (np.log(signals) - self.intercepts - self.slopes * resolution) / self.deviations
        # An unfamiliar scanner unsettles every agent a little. A malformation unsettles some a lot.
        deviations -= np.quantile(deviations, 0.3, axis=1, keepdims=True).clip(0, MOST_UNFAMILIAR)
        excess = np.average(deviations, axis=0, weights=COUNTED).clip(LEAST_EXCESS, MOST_EXCESS) ** 2
        return float(np.sqrt(excess.mean())), excess / excess.sum()


@dataclass(frozen=True)
class Calibration:
    normal: NormalRange
    threshold: float  # an ear that scores higher is atypical
    normal_scores: list[float]  # evenly spaced quantiles of the calibration ears' scores
    hesitation_weights: dict[str, float]  # w for each landmark set
    normal_error: np.ndarray  # the size of each voxel's residual in normal ears

    def published_scores(self, ear: Examination) -> dict[str, dict[str, float | None]]:
        """D, U and C by landmark set; None for a set that the field cuts off."""
        scores: dict[str, dict[str, float | None]] = {name: dict.fromkeys(EAR_SETS) for name in "DUC"}
        for name, names in EAR_SETS.items():
            if present(ear.landmarks[rows(EAR, names)]).all():
                disagreement, hesitation = ear.disagreements[name], ear.hesitations[name]
                scores["D"][name], scores["U"][name] = disagreement, hesitation
                scores["C"][name] = published.combined(disagreement, hesitation, self.hesitation_weights[name])
        return scores

    def heatmap(self, ear: Examination, mean_positions: np.ndarray) -> Volume:
        """The error around the labyrinth, in multiples of what normal ears have there in a scan as noisy."""
        _, gaps = nearest_landmarks(mean_positions)
        error, level = _relative_error(ear, self.normal_error, gaps)
        heat = error * min(1, TYPICAL_LEVEL / level) * np.interp(gaps, HEATMAP_FADE, (1, 0))
        return Volume(heat.astype(np.float32), ear.error.affine)
