"""From a located ear to its scores, segmentation, measurements and verdict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .anatomy.segmentation import Segmentation
from .anatomy.survey import Survey, unmeasured
from .anomaly.examination import Examination, examine
from .bundle.bundle import Bundle
from .catalogue.landmarks import EAR, EAR_SETS, rows, to_named
from .catalogue.measurements import QUANTITIES, ROUND_WINDOW
from .core.geometry import present
from .core.timing import timed
from .findings import patterns
from .findings.verdict import with_verdict
from .networks.devices import reproducible
from .records.result import Ear
from .scan.quality import FIELD_MARGIN
from .scan.volume import Volume

NO_SEGMENTER = "These models have no segmenter."
NO_AUTOENCODER = "These models have no autoencoder."
NO_CALIBRATION = "These models have no normal range that was measured on their own networks."
NO_PATTERNS = "These models lack the measurements that tell the classes apart."
TOO_SMALL = f"A verdict needs {FIELD_MARGIN:.0f} mm around the labyrinth, which this crop lacks."
WHOLE_LABYRINTH = [name for name in EAR_SETS["labyrinth"] if name != "aqueduct_midpoint"]
NEAR_LABYRINTH = [*WHOLE_LABYRINTH, *EAR_SETS["set_a"], *ROUND_WINDOW]


@dataclass(frozen=True)
class Evidence:
    """All that the networks make of one ear, before any calibration is applied."""

    examination: Examination  # by the models of normal ears
    survey: Survey | None  # of the segmentation; None without a segmenter


def assess(ear: Ear, scan: Volume, frame: np.ndarray, bundle: Bundle, seed: int) -> Ear:
    """Scores an ear that the scan shows well enough.

    Args:
        ear: Located, and with its resolution.
        scan: In HU.
        frame: The ear's, from the head landmarks.
        bundle: It must have ear agents.
        seed: Sets where they start.
    """
    assert ear.resolution is not None
    evidence, segmentation = collect_evidence(bundle, scan, frame, np.random.default_rng(seed))
    with timed("Autoencoder and scores"):
        images = ear.images | (segmentation.images() if segmentation else {})
        calibration = bundle.calibration_for(evidence.examination, ear.resolution)
        if calibration and (reconstruction := evidence.examination.reconstruction):
            images["heatmap"] = calibration.heatmap(reconstruction).right_handed().to_image()
        return score_evidence(replace(ear, images=images), evidence, bundle)


def measure_only(ear: Ear, scan: Volume, frame: np.ndarray, bundle: Bundle, seed: int) -> Ear:
    """Like `assess`, for a crop that lacks the surroundings which the models of normal ears need."""
    assert bundle.ear and ear.resolution is not None
    rng = np.random.default_rng(seed)
    with reproducible():
        examination = examine(bundle.ear, {}, None, scan, frame, rng)
        segmentation = bundle.segmenter.segment(scan, frame).inside(scan) if bundle.segmenter else None
    found = scan.only_inside(np.median(examination.search.positions, axis=0))
    if not present(found[rows(examination.names, WHOLE_LABYRINTH)]).all():
        return replace(
            ear, status="not_assessable", reason="The crop cuts off part of the labyrinth. Use a larger one."
        )
    # A vessel's or an ossicle's agent may come to rest inside the crop although its landmark is not there.
    shown = np.isin(examination.names, NEAR_LABYRINTH)[:, None]
    measured = None
    if segmentation:
        landmarks = np.where(shown, examination.landmarks, np.nan)
        measured = survey(bundle, segmentation, examination.fitted, landmarks, scan).without(segmentation.cut_off(scan))
    ear = _with_measurements(ear, measured, ear.resolution, bundle.accuracy.errors_at(ear.resolution))
    return replace(
        ear,
        status="measured",
        reason=TOO_SMALL,
        absent=[],
        landmarks=dict.fromkeys(EAR) | to_named(examination.names, np.where(shown, found, np.nan)),
        images=ear.images | (segmentation.images() if segmentation else {}),
        not_assessed=ear.not_assessed | dict.fromkeys(("score", "scores", "verdict", "absent", "heatmap"), TOO_SMALL),
    )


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
            examination, survey(bundle, segmentation, examination.fitted, examination.landmarks, scan)
        ), segmentation


def survey(
    bundle: Bundle, segmentation: Segmentation, fitted: np.ndarray, landmarks: np.ndarray, scan: Volume | None = None
) -> Survey:
    """`landmarks` follow the bundle's ear agents, and `fitted` lays their mean labyrinth on this ear's."""
    assert bundle.ear and bundle.segmenter
    found, usual = (dict(zip(bundle.ear.names, each, strict=True)) for each in (landmarks, bundle.ear.mean_points))
    return Survey.of(segmentation, fitted, found, usual, bundle.segmenter.least, scan)


def score_evidence(ear: Ear, evidence: Evidence, bundle: Bundle) -> Ear:
    """The ear with its measurements, and with its score and verdict if the bundle has a normal range."""
    assert ear.resolution is not None
    examination, resolution = evidence.examination, ear.resolution
    calibration = bundle.calibration_for(examination, resolution)
    ear = replace(
        _with_measurements(ear, evidence.survey, resolution, bundle.accuracy.errors_at(resolution)),
        landmarks=dict.fromkeys(EAR) | to_named(examination.names, examination.landmarks),
        spreads=examination.landmark_spreads,
        hesitations=examination.landmark_hesitations,
        scores=_published_scores(examination, calibration.hesitation_weights if calibration else {}),
        examination=examination,
    )
    lacking = {name: "These models have no agent for it." for name in EAR if name not in examination.names}
    lacking |= {} if examination.reconstruction else {"A": NO_AUTOENCODER}
    if not calibration or not examination.reconstruction:
        reason = NO_CALIBRATION if examination.reconstruction else NO_AUTOENCODER
        lacking |= dict.fromkeys(("score", "verdict", "C", "heatmap"), reason)
        return replace(ear, status="measured", reason=reason, not_assessed=ear.not_assessed | lacking)
    has_patterns = bool(evidence.survey) and {*patterns.NEEDED} <= bundle.accuracy.errors.keys()
    lacking |= {} if has_patterns else {"patterns": NO_PATTERNS}
    score, shares = calibration.score(examination, resolution)
    scored = replace(
        ear,
        status="scored",
        score=score,
        threshold=calibration.threshold,
        scores=ear.scores | {"innerear": score},
        shares=shares,
        patterns=[] if has_patterns else None,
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
    flat = ear.published_scores(weights)
    by_set = {letter: {name: flat.get(f"{letter}_{name}") for name in EAR_SETS} for letter in "DUC"}
    return {**by_set, "A": flat.get("A")}
