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

# The threshold lies this many deviations above the mean log score, of real or simulated ears, whichever is higher.
THRESHOLD_DEVIATIONS = 2.5
LEAST_ERROR = 0.03  # of the bone window; keeps the heatmap finite where every normal ear is alike


def learn_shapes(ears: Sequence[EarCase]) -> dict[str, ShapeModel]:
    """One model per landmark set, from the ears that have the whole set."""
    shapes = np.array([transform(np.linalg.inv(ear.frame), ear.landmarks) for ear in ears])
    sets = {name: shapes[:, rows(EAR, names)] for name, names in EAR_SETS.items()}
    return {name: ShapeModel.learn(points[present(points).all(axis=1)]) for name, points in sets.items()}


def examine_case(models: EarModels, ear: EarCase, rng: np.random.Generator) -> tuple[Examination, float]:
    """The examination and the resolution, from a frame about as far off as the head agents leave it."""
    frame = ear.frame @ affine_of(rotation(rng.normal(size=3) * (2, 1, 1)), rng.normal(scale=0.3, size=3))
    return examine(models, ear.scan, frame, rng), resolution_at(ear.scan, transform(frame, models.homes[SCORED_ROWS]))


def calibrate(models: EarModels, ears: Iterable[EarCase]) -> Calibration:
    rng = np.random.default_rng(0)
    examinations, resolutions, real = zip(*((*examine_case(models, ear, rng), ear.real) for ear in ears), strict=True)
    normal = NormalRange.learn(np.array([each.signals for each in examinations]), np.array(resolutions))
    scores = np.array([normal.score(e.signals, r)[0] for e, r in zip(examinations, resolutions, strict=True)])
    groups = [np.log(scores[np.array(real) == kind]) for kind in set(real)]
    mean_error = sum(each.error.voxels for each in examinations) / len(examinations)
    return Calibration(
        normal=normal,
        threshold=float(np.exp(max(logs.mean() + THRESHOLD_DEVIATIONS * logs.std() for logs in groups))),
        normal_scores=np.sort(scores).round(4).tolist(),
        hesitation_weights={name: _hesitation_weight(examinations, name) for name in EAR_SETS},
        normal_error=np.sqrt(ndimage.gaussian_filter(mean_error, 1) + LEAST_ERROR**2),
    )


def _hesitation_weight(examinations: Sequence[Examination], landmark_set: str) -> float:
    whole = [each for each in examinations if landmark_set in each.disagreements]
    return hesitation_weight(*np.array([(e.disagreements[landmark_set], e.hesitations[landmark_set]) for e in whole]).T)
