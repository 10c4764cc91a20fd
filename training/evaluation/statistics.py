"""How well a score parts abnormal ears from normal ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

BOOTSTRAPS = 1000


@dataclass(frozen=True)
class Separation:
    auc: float
    interval: tuple[float, float]  # 95%, from resampling patients
    best_f1: float
    best_accuracy: float


def separation(abnormal: np.ndarray, scores: np.ndarray, patients: Sequence[str]) -> Separation:
    """The AUC with its bootstrap interval, and the best F1 and accuracy at any threshold.

    Args:
        abnormal: For each ear, whether it is.
        scores: Each ear's score.
        patients: Each ear's patient. A patient's ears are alike, so the bootstrap resamples patients.
    """
    _, owners = np.unique(patients, return_inverse=True)
    count = owners.max() + 1
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), BOOTSTRAPS)[:, owners]
    ordered = (1 + np.sign(scores[abnormal][:, None] - scores[~abnormal])) / 2
    above, below = weights[:, abnormal], weights[:, ~abnormal]
    pairs = above.sum(axis=1) * below.sum(axis=1)
    areas = (above @ ordered * below).sum(axis=1)[pairs > 0] / pairs[pairs > 0]

    precision, recall, _ = precision_recall_curve(abnormal, scores)
    false_alarms, hits, _ = roc_curve(abnormal, scores)
    return Separation(
        auc=float(roc_auc_score(abnormal, scores)),
        interval=tuple(np.percentile(areas, [2.5, 97.5]).tolist()),
        best_f1=float((2 * precision * recall / (precision + recall).clip(1e-12)).max()),
        best_accuracy=float((hits * abnormal.mean() + (1 - false_alarms) * (~abnormal).mean()).max()),
    )
