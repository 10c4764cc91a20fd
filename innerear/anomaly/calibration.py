"""The normal range, taken from normal ears that no model learned from, and the score that it defines."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ..core.codec import NOT_STORED
from ..records.result import NormalRanges
from ..scan.volume import Volume
from .examination import Examination
from .reconstruction import Reconstruction

SIGNALS = ("doubt", "displacement", "reconstruction")  # the rows of every array of signals
# Two scans are alike within these factors of resolution and of the residual's variance, which follows noise and kernel.
ALIKE, LEAST_ALIKE = (1.15, 2.0), 3  # and how many calibration ears must be so


@dataclass(frozen=True)
class ScoreSettings:
    """How an examination becomes our score and the heatmap. Distances are mm from the nearest scored landmark."""

    floors: dict[str, float]  # by signal: added before the logarithm, since smaller differences mean nothing
    uncounted: dict[str, list[str]]  # by signal: the landmarks at which it is left out
    least_deviation: float  # of a log signal, in case the calibration ears happen to agree
    most_excess: float  # deviations at one landmark, so that one lost agent cannot raise an alarm alone
    # An unfamiliar scanner unsettles every agent a little, so this quantile of the deviations is subtracted.
    scanner_quantile: float
    most_from_scanner: float  # deviations
    peak_reach: float  # the errors that count for a landmark
    noise_reach: float  # the errors whose median tells how noisy the scan is
    usual_noise: float  # that median in a scan of ordinary quality
    heatmap_fade: tuple[float, float]

    def signals(self, ear: Examination, normal_error: np.ndarray) -> np.ndarray:
        """(SIGNALS, scored landmarks): larger when less normal."""
        assert ear.reconstruction
        nearest, gaps = ear.reconstruction.nearest_landmarks
        error, noise = self._relative_error(ear.reconstruction, normal_error)
        peaks = ndimage.maximum(error, np.where(gaps < self.peak_reach, nearest, -1), np.arange(len(ear.scored)))
        doubt, displacement, reconstruction = (self.floors[signal] for signal in SIGNALS)
        return np.array(
            [ear.doubts.clip(0) + doubt, ear.displacements + displacement, np.sqrt(peaks / noise + reconstruction)]
        )

    def heatmap(self, reconstruction: Reconstruction, normal_error: np.ndarray) -> Volume:
        """The error around the labyrinth, in multiples of what normal ears have there in a scan as noisy."""
        error, noise = self._relative_error(reconstruction, normal_error)
        fade = np.interp(reconstruction.nearest_landmarks[1], self.heatmap_fade, (1, 0))
        return Volume((error * min(1, self.usual_noise / noise) * fade).astype(np.float32), reconstruction.error.affine)

    def noise(self, reconstruction: Reconstruction, normal_error: np.ndarray) -> float:
        return self._relative_error(reconstruction, normal_error)[1]

    def _relative_error(self, reconstruction: Reconstruction, normal_error: np.ndarray) -> tuple[np.ndarray, float]:
        """The error in multiples of the normal one; and its median, which follows the scan's noise."""
        error = reconstruction.error.voxels / normal_error**2
        return error, max(float(np.median(error[reconstruction.nearest_landmarks[1] < self.noise_reach])), 1e-6)


@dataclass(frozen=True)
class NormalRange:
    """Each signal's logarithm in normal ears. Its mean is a line over the scan's resolution."""

    settings: ScoreSettings
    landmarks: tuple[str, ...]
    intercepts: np.ndarray  # (SIGNALS, landmarks), like the next two
    slopes: np.ndarray
    deviations: np.ndarray

    @classmethod
    def learn(
        cls,
        settings: ScoreSettings,
        landmarks: tuple[str, ...],
        signals: np.ndarray,
        resolutions: np.ndarray,
        slopes: np.ndarray | None = None,
    ) -> "NormalRange":
        """From normal ears' `signals` (ears, SIGNALS, landmarks). The slopes are fitted unless they are given."""
        logs = np.log(signals)
        if slopes is None:
            slopes = np.polyfit(resolutions, logs.reshape(len(logs), -1), 1)[0].reshape(logs.shape[1:])
        levelled = logs - slopes * resolutions[:, None, None]
        deviations = levelled.std(axis=0).clip(settings.least_deviation)
        return cls(settings, landmarks, levelled.mean(axis=0), slopes, deviations)

    def score(self, signals: np.ndarray, resolution: float) -> tuple[float, dict[str, float]]:
        """The root mean square of the landmarks' deviations above normal; and each one's share of it, largest first."""
        settings = self.settings
        deviations = (np.log(signals) - self.intercepts - self.slopes * resolution) / self.deviations
        from_scanner = np.quantile(deviations, settings.scanner_quantile, axis=1, keepdims=True)
        deviations -= from_scanner.clip(0, settings.most_from_scanner)
        counted = [[name not in settings.uncounted.get(signal, ()) for name in self.landmarks] for signal in SIGNALS]
        # Never quite 0, so that an ear with no excess anywhere shares its score evenly.
        squares = np.average(deviations, axis=0, weights=counted).clip(1e-6, settings.most_excess) ** 2
        shares = {self.landmarks[row]: float(squares[row] / squares.sum()) for row in np.argsort(-squares)}
        return float(np.sqrt(squares.mean())), shares


@dataclass(frozen=True)
class Calibration:
    normal_error: np.ndarray = field(metadata=NOT_STORED)  # the size of each voxel's residual in normal ears
    networks: dict[str, str]  # the checksums of the networks that it was measured on, by name
    normal: NormalRange
    threshold: float  # an ear that scores higher is atypical
    normal_scores: list[float]  # evenly spaced quantiles of the calibration ears' scores
    hesitation_weights: dict[str, float]  # w for each landmark set
    ranges: NormalRanges = field(default_factory=NormalRanges)
    scans: list[tuple[float, float]] = field(default_factory=list)  # a site's ears, each as `scan_of` gives it

    def scan_of(self, ear: Examination, resolution: float) -> tuple[float, float]:
        """The resolution and the noise, by which kinds of scan are told apart."""
        assert ear.reconstruction
        return resolution, self.normal.settings.noise(ear.reconstruction, self.normal_error)

    def knows(self, ear: Examination, resolution: float) -> bool:
        """Whether it was learned from scans like this ear's."""
        ratios = np.reshape(self.scans, (-1, 2)) / self.scan_of(ear, resolution)
        return bool((np.abs(np.log(ratios)) <= np.log(ALIKE)).all(axis=1).sum() >= LEAST_ALIKE)

    def score(self, ear: Examination, resolution: float) -> tuple[float, dict[str, float]]:
        """Our score, and each landmark's share of it."""
        return self.normal.score(self.normal.settings.signals(ear, self.normal_error), resolution)

    def heatmap(self, reconstruction: Reconstruction) -> Volume:
        return self.normal.settings.heatmap(reconstruction, self.normal_error)
