"""Learns the shape models from training ears, and the normal range from ears that no model has seen."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage

from innerear.anomaly.calibration import Calibration, NormalRange
from innerear.anomaly.examination import SCORED_ROWS, EarModels, Examination, examine
from innerear.anomaly.published import hesitation_weight
from innerear.anomaly.shape_model import ShapeModel
from innerear.geometry import affine_of, present, rotation, transform
from innerear.landmarks import EAR, EAR_SETS, rows
from innerear.scan.quality import resolution_at

from .datasets import EarCase

FALSE_ALARMS = 0.05  # at most, among the real calibration ears and among the simulated ones
LEAST_ERROR = 0.03  # of the bone window; keeps the heatmap finite where every normal ear is alike


def learn_shapes(ears: Sequence[EarCase]) -> dict[str, ShapeModel]:
    """One model per landmark set, from the ears that have the whole set."""
    shapes = np.array([ear.shape for ear in ears])
    sets = {name: shapes[:, rows(EAR, names)] for name, names in EAR_SETS.items()}
    return {name: ShapeModel.learn(points[present(points).all(axis=1)]) for name, points in sets.items()}


def examine_case(models: EarModels, ear: EarCase, rng: np.random.Generator) -> tuple[Examination, float]:
    """The examination and the resolution, from a frame about as far off as the head agents leave it."""
    frame = ear.frame @ affine_of(rotation(rng.normal(size=3) * (2, 1, 1)), rng.normal(scale=0.3, size=3))
    return examine(models, ear.scan, frame, rng), resolution_at(ear.scan, transform(frame, models.homes[SCORED_ROWS]))


def calibrate(models: EarModels, ears: Iterable[EarCase]) -> Calibration:
    rng = np.random.default_rng(0)
    examinations, resolutions, people = zip(*((*examine_case(models, e, rng), e.person) for e in ears), strict=True)
    signals = np.array([each.signals for each in examinations])
    groups = newcomer_scores(signals, np.array(resolutions), people)
    mean_error = sum(each.error.voxels for each in examinations) / len(examinations)
    return Calibration(
        normal=NormalRange.learn(signals, np.array(resolutions)),
        threshold=max(float(np.quantile(scores, 1 - FALSE_ALARMS)) for scores in groups if scores),
        normal_scores=np.sort(np.concatenate(groups)).round(4).tolist(),
        hesitation_weights={name: _hesitation_weight(examinations, name) for name in EAR_SETS},
        normal_error=np.sqrt(ndimage.gaussian_filter(mean_error, 1) + LEAST_ERROR**2),
    )


def newcomer_scores(
    signals: np.ndarray, resolutions: np.ndarray, people: Sequence[str | None]
) -> tuple[list[float], list[float]]:
    """The scores of the real ears and of the simulated ones.

    A real person supplies many of the ears, and so scores lower than a new patient would. Each is therefore
    scored against a range learned without them.
    """
    real: list[float] = []
    simulated: list[float] = []
    for person in dict.fromkeys(people):
        own = np.array([each == person for each in people])
        others = ~own if person else slice(None)
        normal = NormalRange.learn(signals[others], resolutions[others])
        scores = [normal.score(*ear)[0] for ear in zip(signals[own], resolutions[own], strict=True)]
        (real if person else simulated).extend(scores)
    return real, simulated


def _hesitation_weight(examinations: Sequence[Examination], landmark_set: str) -> float:
    pairs = np.array([(each.disagreements[landmark_set], each.hesitations[landmark_set]) for each in examinations])
    return hesitation_weight(*pairs.T)
