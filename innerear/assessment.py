"""From a located ear to its scores, outlines, measurements and verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .anatomy.label_images import SPACINGS, to_image
from .anatomy.segmentation import Segmentation, label_map, outline_of
from .anatomy.survey import Survey, unmeasured
from .anomaly.calibration import Calibration
from .anomaly.examination import Examination, examine
from .bundle.bundle import Bundle
from .catalogue.landmarks import EAR, EAR_SETS, to_named
from .catalogue.measurements import QUANTITIES, ROUND_WINDOW, within
from .catalogue.structures import COARSEST_OUTLINES, Structure
from .core.timing import timed
from .findings import patterns
from .findings.verdict import interpreted
from .networks.devices import reproducible
from .records.anatomy import Basis
from .records.result import Ear
from .scan.quality import COARSEST, FIELD_MARGIN
from .scan.volume import Volume

NO_SEGMENTER = "These models have no segmenter."
NO_AUTOENCODER = "These models have no autoencoder."
NO_CALIBRATION = "These models have no normal range that was measured on their own networks."
NO_PATTERNS = "These models lack the measurements that tell the classes apart."
NO_ANATOMY = "These models do not outline the structures around the labyrinth."
TOO_SMALL = f"A verdict needs {FIELD_MARGIN:.0f} mm around the labyrinth, which this crop lacks."
SHARP = 0.65  # mm of blur; about the most in the thin-slice scans that the limits were measured on
WHOLE_LABYRINTH = [name for name in EAR_SETS["labyrinth"] if name != "aqueduct_midpoint"]
NEAR_LABYRINTH = [*WHOLE_LABYRINTH, *EAR_SETS["set_a"], *ROUND_WINDOW]


@dataclass(frozen=True)
class Evidence:
    """All that the networks make of one ear, before any calibration is applied."""

    examination: Examination  # by the models of normal ears
    survey: Survey | None  # of the segmentations; None without a segmenter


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
    evidence, segmentations = collect_evidence(bundle, scan, frame, np.random.default_rng(seed))
    # A soft kernel hides what thick slices hide.
    blur = evidence.survey.blur if evidence.survey else 0
    resolution = max(ear.resolution, min(round(blur, 2), COARSEST)) if blur > SHARP else ear.resolution
    ear = replace(ear, resolution=resolution)
    with timed("Autoencoder and scores"):
        calibration = bundle.calibration_for(evidence.examination, resolution)
        if calibration and (reconstruction := evidence.examination.reconstruction):
            heatmap = calibration.heatmap(reconstruction).right_handed().to_image()
            ear = replace(ear, images=ear.images | {"heatmap": heatmap})
        ear = score_evidence(ear, evidence, bundle, calibration)
    return _with_outlines(ear, segmentations)


def measure_only(ear: Ear, scan: Volume, frame: np.ndarray, bundle: Bundle, seed: int) -> Ear:
    """Like `assess`, for a crop that lacks the surroundings which the other networks need."""
    bundle = replace(bundle, shape_models={}, autoencoder=None, middle_ear=None, surroundings=None)
    evidence, segmentations = collect_evidence(bundle, scan, frame, np.random.default_rng(seed))
    names, measured = evidence.examination.names, evidence.survey
    found = to_named(names, scan.only_inside(np.median(evidence.examination.search.positions, axis=0)))
    if not all(found[name] for name in WHOLE_LABYRINTH):
        reason = "The crop cuts off part of the labyrinth. Use a larger one."
        return replace(ear, status="not_assessable", reason=reason)
    if measured:
        # A vessel's or an ossicle's agent may come to rest inside the crop although its landmark is not there.
        beyond = {name: TOO_SMALL for name, quantity in QUANTITIES.items() if quantity.is_surgical}
        measured = replace(measured, readings=measured.readings | beyond).without(segmentations[0].cut_off(scan))
    ear = _with_measurements(ear, measured, bundle)
    ear = replace(
        ear,
        status="measured",
        reason=TOO_SMALL,
        absent=[],
        landmarks=dict.fromkeys(EAR) | {name: found[name] for name in NEAR_LABYRINTH},
        not_assessed=ear.not_assessed | dict.fromkeys(("score", "scores", "verdict", "absent", "heatmap"), TOO_SMALL),
    )
    return _with_outlines(interpreted(ear), segmentations)


@reproducible()
def collect_evidence(
    bundle: Bundle, scan: Volume, frame: np.ndarray, rng: np.random.Generator
) -> tuple[Evidence, list[Segmentation]]:
    """Runs the bundle's ear networks on the ear that has this frame. `rng` sets where the agents start."""
    assert bundle.ear
    examination = examine(bundle.ear, bundle.shape_models, bundle.autoencoder, scan, frame, rng)
    if not bundle.segmenter:
        return Evidence(examination, None), []
    with timed("Segmentation and measurements"):
        segmentations = [each.segment(scan, frame).inside(scan) for each in bundle.segmenters]
        measured = survey(bundle, segmentations, examination.fitted, examination.landmarks, scan)
        return Evidence(examination, measured), segmentations


def survey(
    bundle: Bundle,
    segmentations: Sequence[Segmentation],
    fitted: np.ndarray,
    landmarks: np.ndarray,
    scan: Volume | None = None,
) -> Survey:
    """`landmarks` follow the bundle's ear agents, and `fitted` lays their mean labyrinth on this ear's."""
    assert bundle.ear and bundle.segmenter
    sizes = {name: size for each in reversed(bundle.segmenters) for name, size in each.least.structures.items()}
    decisive = bundle.cochlea.least.decisive if bundle.cochlea else {}
    usual = {name: list(point) for name, point in bundle.ear.mean_positions.items()}
    basis = Basis(
        fitted.round(6).tolist(), usual, replace(bundle.segmenter.least, structures=sizes, decisive=decisive), {}, []
    )
    return Survey.of(segmentations, dict(zip(bundle.ear.names, landmarks, strict=True)), basis, scan)


def score_evidence(ear: Ear, evidence: Evidence, bundle: Bundle, calibration: Calibration | None) -> Ear:
    """The ear with its measurements, and with its score and verdict if it has a `calibration` of the bundle."""
    assert ear.resolution is not None
    examination, resolution = evidence.examination, ear.resolution
    ear = replace(
        _with_measurements(ear, evidence.survey, bundle),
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
        return interpreted(replace(ear, status="measured", reason=reason, not_assessed=ear.not_assessed | lacking))
    has_patterns = bool(evidence.survey) and {*patterns.NEEDED} <= bundle.accuracy.errors.keys()
    has_anatomy = bool(evidence.survey and bundle.middle_ear and bundle.surroundings)
    lacking |= ({} if has_patterns else {"patterns": NO_PATTERNS}) | ({} if has_anatomy else {"surgical": NO_ANATOMY})
    score, shares = calibration.score(examination, resolution)
    scored = replace(
        ear,
        status="scored",
        score=score,
        threshold=calibration.threshold,
        scores=ear.scores | {"innerear": score},
        shares=shares,
        patterns=[] if has_patterns else None,
        surgical={} if has_anatomy else None,
        not_excluded=bundle.accuracy.not_excluded(resolution),
        not_assessed=ear.not_assessed | lacking,
    )
    return interpreted(scored)


def _with_measurements(ear: Ear, survey: Survey | None, bundle: Bundle) -> Ear:
    assert ear.resolution is not None
    if not survey:
        measurements = {name: unmeasured(name, NO_SEGMENTER) for name in QUANTITIES}
        return replace(ear, measurements=measurements, not_assessed=dict.fromkeys(("absent", "planes"), NO_SEGMENTER))
    accuracy = bundle.accuracy
    basis = replace(survey.basis, errors=accuracy.errors_at(ear.resolution), from_specimens=accuracy.from_specimens)
    measurements = replace(survey, basis=basis).measurements(ear.resolution)
    return replace(
        ear, measurements=measurements, absent=survey.absent(ear.resolution), planes=survey.planes, basis=basis
    )


@timed("Segmentation and measurements")
def _with_outlines(ear: Ear, segmentations: Sequence[Segmentation]) -> Ear:
    """Each structure is in its image, or has the reason why not."""
    if not segmentations:
        return ear
    reasons = {each: _why_left_out(each, segmentations, ear) for each in COARSEST_OUTLINES}
    images = {}
    for name, spacing in SPACINGS.items():
        shown = tuple(each for each in Structure if each.image == name and not reasons.get(each))
        images[name] = to_image(label_map(segmentations, shown, spacing), shown)
    left_out = {each.id: reason for each, reason in reasons.items() if reason}
    return replace(ear, images=ear.images | images, not_assessed=left_out | ear.not_assessed)


def _why_left_out(structure: Structure, segmentations: Sequence[Segmentation], ear: Ear) -> str | None:
    if not (outline := outline_of(segmentations, structure)):
        return TOO_SMALL if ear.reason == TOO_SMALL else NO_ANATOMY
    if not within(ear.resolution or 0, COARSEST_OUTLINES[structure]):
        return f"Its outline needs a scan of {COARSEST_OUTLINES[structure]:g} mm or finer."
    return None if outline.volume(structure) else "It was not found in this scan."


def _published_scores(ear: Examination, weights: dict[str, float]) -> dict[str, Any]:
    """D, U and C by landmark set, with None for a set that the field cuts off; and A."""
    flat = ear.published_scores(weights)
    by_set = {letter: {name: flat.get(f"{letter}_{name}") for name in EAR_SETS} for letter in "DUC"}
    return {**by_set, "A": flat.get("A")}
