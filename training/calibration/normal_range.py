"""The normal range and the threshold, from normal ears outside the networks' training data."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from innerear.anomaly.calibration import Calibration, NormalRange, ScoreSettings
from innerear.anomaly.examination import Examination
from innerear.anomaly.published import hesitation_weight
from innerear.anomaly.shape_model import ShapeModel
from innerear.bundle.bundle import Bundle
from innerear.bundle.files import checksums
from innerear.catalogue.landmarks import EAR, EAR_SETS, rows
from innerear.core.geometry import present
from innerear.records.result import NormalRanges, Span

from ..stages import CALIBRATION, networks_behind

# The score's false alarm rate, among real ears and among simulated ones. With the findings', the aim is 5%.
FALSE_ALARMS = 0.02
# With fewer, the highest normal score is too poor a guide: 40 ears give about 5% false alarms.
ENOUGH_PEOPLE, ENOUGH_EARS = 20, 40
LEAST_ERROR = 0.015  # of the bone window; keeps the heatmap finite where every normal ear is alike
TAIL, GAUSSIAN_MOMENT = 6, 15  # the power of the residuals that is averaged, and its mean for a unit Gaussian


class NormalEar(NamedTuple):
    examination: Examination
    resolution: float
    patient: str | None  # None if simulated


def learn_shapes(shapes: np.ndarray) -> dict[str, ShapeModel]:
    """One model per landmark set, from the ears that have the whole set."""
    sets = {name: shapes[:, rows(EAR, names)] for name, names in EAR_SETS.items()}
    return {
        name: ShapeModel.learn(EAR_SETS[name], points[present(points).all(axis=1)]) for name, points in sets.items()
    }


def calibrate(
    ears: Sequence[NormalEar], bundle: Bundle, settings: ScoreSettings, slopes: np.ndarray | None = None
) -> Calibration:
    """Learns the normal range, the threshold and the heatmap's normal error.

    Args:
        ears: Normal ears, real or simulated.
        bundle: Has the networks that the calibration is for.
        settings: How the signals become a score.
        slopes: How the signals change with resolution. Given for one site's scans, which vary too little to show it.
    """
    examinations, resolutions = [ear.examination for ear in ears], np.array([ear.resolution for ear in ears])
    # Leave-one-out: each ear is compared with an error map made without its patient, as a new ear would be.
    owners = [ear.patient or index for index, ear in enumerate(ears)]
    powers: dict[object, np.ndarray] = {}
    for owner, each in zip(owners, examinations, strict=True):
        assert each.reconstruction
        powers[owner] = powers.get(owner, 0) + each.reconstruction.error.voxels ** (TAIL / 2)
    total = np.sum(list(powers.values()), axis=0, dtype=float)
    maps = ((total - powers[owner]).clip(0) / (len(ears) - owners.count(owner)) for owner in owners)
    values = np.array([settings.signals(e, _error_map(mean)) for e, mean in zip(examinations, maps, strict=True)])
    learn = partial(NormalRange.learn, settings, examinations[0].scored, slopes=slopes)
    groups = newcomer_scores(values, resolutions, [ear.patient for ear in ears], learn)
    pairs = {
        name: np.array([(e.disagreements[name], e.hesitations[name]) for e in examinations])
        for name in bundle.shape_models
    }
    weights = {name: hesitation_weight(*pair.T) for name, pair in pairs.items()}
    return Calibration(
        networks=checksums(bundle, networks_behind(CALIBRATION)),
        normal=learn(values, resolutions),
        threshold=max(float(np.quantile(scores, 1 - FALSE_ALARMS)) for scores in groups if scores),
        normal_scores=np.quantile(np.concatenate(groups), np.linspace(0.0025, 0.9975, 200)).round(3).tolist(),
        hesitation_weights=weights,
        ranges=NormalRanges(
            _spans([each.published_scores(weights) for each in examinations]),
            _spans([each.landmark_spreads for each in examinations]),
            _spans([each.landmark_hesitations for each in examinations]),
        ),
        normal_error=_error_map(total / len(ears)),
    )


def _spans(ears: Sequence[dict[str, float]]) -> dict[str, Span]:
    """For each key, the range that holds 95% of the ears that have it."""
    values = {key: [ear[key] for ear in ears if key in ear] for key in {key: None for ear in ears for key in ear}}
    return {key: (float(np.quantile(own, 0.025)), float(np.quantile(own, 0.975))) for key, own in values.items()}


def _error_map(mean_power: np.ndarray) -> np.ndarray:
    """Equal to the deviation where residuals are Gaussian, and larger where some normal ears have an air cell."""
    deviation = (ndimage.gaussian_filter(mean_power, 1) / GAUSSIAN_MOMENT) ** (1 / TAIL)
    return np.hypot(deviation, LEAST_ERROR).astype(np.float16).astype(np.float32)


def newcomer_scores(
    signals: np.ndarray,
    resolutions: np.ndarray,
    people: Sequence[str | None],
    learn: Callable[[np.ndarray, np.ndarray], NormalRange],
) -> tuple[list[float], list[float]]:
    """The scores of the real ears, each against a range learned without that person, and of the simulated ears.

    Args:
        signals: One row for each ear.
        resolutions: Of each ear, in mm.
        people: Each ear's patient key; None if simulated.
        learn: Gives the normal range of some ears' signals and resolutions.
    """
    real: list[float] = []
    simulated: list[float] = []
    for person in dict.fromkeys(people):
        own = np.array([each == person for each in people])
        others = ~own if person else slice(None)
        normal = learn(signals[others], resolutions[others])
        scores = [normal.score(*ear)[0] for ear in zip(signals[own], resolutions[own], strict=True)]
        (real if person else simulated).extend(scores)
    return real, simulated
