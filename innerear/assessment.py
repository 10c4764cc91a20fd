"""From a located ear to its scores, segmentation, measurements and verdict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .anatomy.segmentation import Segmentation
from .anatomy.survey import Survey, unmeasured
from .anomaly import published
from .anomaly.examination import Examination, examine
from .bundle.bundle import Bundle
from .catalogue.landmarks import EAR, EAR_SETS, named_values, to_named
from .catalogue.measurements import QUANTITIES
from .core.timing import timed
from .findings.verdict import with_verdict
from .networks.devices import reproducible
from .records.result import Ear
from .scan.volume import Volume

NO_SEGMENTER = "These models have no segmenter."
NO_AUTOENCODER = "These models have no autoencoder."
NO_CALIBRATION = "These models have no normal range that was measured on their own networks."


@dataclass(frozen=True)
class Evidence:
    """All that the networks make of one ear, before any calibration is applied."""

    examination: Examination  # by the models of normal ears
    survey: Survey | None  # of the segmentation; None without a segmenter


def assess(ear: Ear, scan: Volume, frame: np.ndarray, bundle: Bundle, seed: int) -> Ear:
    """Scores an ear whose resolution is known, and which the scan shows well enough."""
    evidence, segmentation = collect_evidence(bundle, scan, frame, np.random.default_rng(seed))
    with timed("Autoencoder and scores"):
        images = ear.images | (segmentation.images() if segmentation else {})
        if bundle.calibration and (reconstruction := evidence.examination.reconstruction):
            images["heatmap"] = bundle.calibration.heatmap(reconstruction).right_handed().to_image()
        return score_evidence(replace(ear, images=images), evidence, bundle)


@reproducible()
def collect_evidence(
    bundle: Bundle, scan: Volume, frame: np.ndarray, rng: np.random.Generator
) -> tuple[Evidence, Segmentation | None]:
    """Runs the bundle's ear networks on the ear that has this frame. `rng` sets where the agents start."""
    assert bundle.ear
    examination = examine(bundle.ear, bundle.shape_models, bundle.autoencoder, scan, frame, rng)
    if not bundle.segmenter:
        return Evidence(examination, None), None
    with timed("Segmentation and measurements"):
        segmentation = bundle.segmenter.segment(scan, frame)
        return Evidence(
            examination, survey(bundle, segmentation, examination.fitted, examination.landmarks)
        ), segmentation


def survey(bundle: Bundle, segmentation: Segmentation, fitted: np.ndarray, landmarks: np.ndarray) -> Survey:
    """`landmarks` follow the bundle's ear agents, and `fitted` lays their mean labyrinth on this ear's."""
    assert bundle.ear and bundle.segmenter
    found, usual = (dict(zip(bundle.ear.names, each, strict=True)) for each in (landmarks, bundle.ear.mean_points))
    return Survey.of(segmentation, fitted, found, usual, bundle.segmenter.least)


def score_evidence(ear: Ear, evidence: Evidence, bundle: Bundle) -> Ear:
    """The ear with its measurements, and with its score and verdict if the bundle has a normal range."""
    assert ear.resolution is not None
    examination, calibration, resolution = evidence.examination, bundle.calibration, ear.resolution
    ear = replace(
        _with_measurements(ear, evidence.survey, resolution, bundle.accuracy.errors_at(resolution)),
        landmarks=dict.fromkeys(EAR) | to_named(examination.names, examination.landmarks),
        spreads=named_values(examination.names, examination.search.spreads, examination.landmarks),
        scores=_published_scores(examination, calibration.hesitation_weights if calibration else {}),
        examination=examination,
    )
    lacking = {name: "These models have no agent for it." for name in EAR if name not in examination.names}
    lacking |= {} if examination.reconstruction else {"A": NO_AUTOENCODER}
    if not calibration or not examination.reconstruction:
        reason = NO_CALIBRATION if examination.reconstruction else NO_AUTOENCODER
        lacking |= dict.fromkeys(("score", "verdict", "C", "heatmap"), reason)
        return replace(ear, status="measured", reason=reason, not_assessed=ear.not_assessed | lacking)
    score, shares = calibration.score(examination, resolution)
    scored = replace(
        ear,
        status="scored",
        score=score,
        threshold=calibration.threshold,
        scores=ear.scores | {"innerear": score},
        shares=shares,
        not_excluded=bundle.accuracy.not_excluded(resolution),
        not_assessed=ear.not_assessed | lacking,
    )
    return with_verdict(scored)


def _with_measurements(ear: Ear, survey: Survey | None, resolution: float, errors: dict[str, float]) -> Ear:
    if not survey:
        measurements = {name: unmeasured(name, NO_SEGMENTER) for name in QUANTITIES}
        return replace(ear, measurements=measurements, not_assessed=dict.fromkeys(("absent", "planes"), NO_SEGMENTER))
    measurements = survey.measurements(resolution, errors)
    return replace(ear, measurements=measurements, absent=survey.absent(resolution), planes=survey.planes)


def _published_scores(ear: Examination, weights: dict[str, float]) -> dict[str, Any]:
    """D, U and C by landmark set, with None for a set that the field cuts off; and A."""
    scores: dict[str, Any] = {letter: dict.fromkeys(EAR_SETS) for letter in "DUC"}
    for name in ear.whole_sets:
        scores["D"][name], scores["U"][name] = ear.disagreements[name], ear.hesitations[name]
        if name in weights:
            scores["C"][name] = published.combined(ear.disagreements[name], ear.hesitations[name], weights[name])
    return scores | {"A": ear.reconstruction and ear.reconstruction.worst_patch_error}
