"""From a located ear to its score, outline, measurements and verdict."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from .anatomy.segmentation import LABYRINTH, Segmentation
from .anatomy.survey import Survey, segment
from .anomaly.calibration import Calibration, signals
from .anomaly.examination import SCORED, EarModels, Examination, ear_pyramid, examine
from .bundle.accuracy import Accuracy
from .bundle.bundle import Bundle
from .catalogue.landmarks import EAR, named_values, to_named
from .findings.verdict import with_verdict
from .networks.devices import reproducible
from .networks.segmenter import SPACING, Segmenter
from .records.result import Ear
from .scan.volume import Volume

# The name and colour under which 3D Slicer opens each of LABYRINTH.
SEGMENTS = (("Cochlea", "0.47 0.69 0.92"), ("Vestibule and canals", "0.88 0.84 0.75"))


@dataclass(frozen=True)
class Evidence:
    examination: Examination  # by the models of normal ears
    survey: Survey  # of the outline


def assess(ear: Ear, scan: Volume, frame: np.ndarray, bundle: Bundle, seed: int) -> Ear:
    """Scores an ear whose resolution is known, and which the scan shows well enough."""
    evidence, outline = collect_evidence(bundle.ear, bundle.segmenter, scan, frame, np.random.default_rng(seed))
    heatmap = bundle.calibration.heatmap(evidence.examination, bundle.ear.mean_positions)
    images = {"heatmap": heatmap.right_handed().to_image(), "labyrinth.seg": _segmentation(outline)}
    return score_evidence(
        replace(ear, images=ear.images | images), evidence, bundle.calibration, bundle.limits, bundle.ear.mean_positions
    )


@reproducible()
def collect_evidence(
    models: EarModels, segmenter: Segmenter, scan: Volume, frame: np.ndarray, rng: np.random.Generator
) -> tuple[Evidence, Segmentation]:
    spacings = (*models.agents.team.spacings, models.autoencoder.design.spacing, SPACING)
    pyramid = ear_pyramid(scan, frame, spacings, models.agents.device)
    examination, outline = examine(models, scan, pyramid, frame, rng), segment(segmenter, pyramid, frame)
    return Evidence(
        examination, Survey.of(outline, examination.fitted, examination.landmarks, models.mean_positions)
    ), outline


def score_evidence(
    ear: Ear, evidence: Evidence, calibration: Calibration, limits: Accuracy, mean_positions: np.ndarray
) -> Ear:
    assert ear.resolution is not None
    examination, survey = evidence.examination, evidence.survey
    score, shares = calibration.normal.score(
        signals(examination, calibration.normal_error, mean_positions), ear.resolution
    )
    scored = replace(
        ear,
        status="scored",
        not_excluded=limits.not_excluded(ear.resolution),
        score=score,
        threshold=calibration.threshold,
        scores={**calibration.published_scores(examination), "A": examination.worst_patch_error, "innerear": score},
        shares={SCORED[row]: float(shares[row]) for row in np.argsort(-shares)},
        landmarks=to_named(EAR, examination.landmarks),
        spreads=named_values(EAR, examination.search.spreads, examination.landmarks),
        measurements=survey.measurements(ear.resolution, limits.errors_at(ear.resolution)),
        absent=survey.absent(ear.resolution),
        planes=survey.planes,
        examination=examination,
    )
    return with_verdict(scored)


def _segmentation(outline: Segmentation) -> sitk.Image:
    labels = outline.labels.voxels
    image = replace(outline.labels, voxels=labels * np.isin(labels, LABYRINTH)).right_handed().to_image()
    extent = " ".join(f"0 {size - 1}" for size in image.GetSize())
    for index, (structure, (name, colour)) in enumerate(zip(LABYRINTH, SEGMENTS, strict=True)):
        fields = {"ID": structure.name.lower(), "Name": name, "Color": colour, "LabelValue": int(structure)}
        for key, value in (fields | {"Layer": 0, "Extent": extent}).items():
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    return image
