"""One scan through the pipeline, and its result as rows of figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from innerear import InputError, analyze
from innerear.anatomy.segmentation import Segmentation
from innerear.anatomy.survey import Survey
from innerear.anatomy.wall import PER_TURN
from innerear.batch.summary_table import result_rows
from innerear.bundle.files import kept_bundle
from innerear.catalogue.landmarks import EAR, HEAD, Side, from_named, located_sides, rows
from innerear.catalogue.measurements import ROUND_WINDOW, within
from innerear.catalogue.structures import COARSEST_OUTLINES, LABYRINTH, Structure
from innerear.core.geometry import distances, present
from innerear.records.corrections import Ends
from innerear.records.result import Ear, Result
from innerear.roi.boxes import ear_boxes
from innerear.roi.pose import head_pose
from innerear.scan.read import Source
from innerear.scan.volume import Volume

from .overlap import box_overlap, dice

ANGLES = ("yaw", "roll", "pitch")

Row = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """A scan, and what is known about it. An unknown point is NaN."""

    scan: Source
    head: np.ndarray | None = None
    ears: dict[Side, np.ndarray] = field(default_factory=dict)
    labyrinths: dict[Side, Volume] = field(default_factory=dict)  # 1 is the cochlea, 2 the vestibule and canals
    cochlear_a: dict[Side, float] = field(default_factory=dict)
    side: Side | None = None  # given to the analysis, as a crop needs
    anatomy: dict[Side, Volume] = field(default_factory=dict)  # with the values of `Structure`
    calipers: dict[Side, dict[str, Ends]] = field(default_factory=dict)  # a person's


@dataclass(frozen=True)
class Trial:
    cohort: str
    case: str
    patient: str
    subject: Callable[[], Subject]  # called in the worker, so that scans are made where they are used
    labels: dict[Side, str]  # "normal", "unknown" or a malformation's name, for the ears to be scored
    model: Path
    groups: dict[str, Any] = field(default_factory=dict)  # further columns
    seed: int = 0


@dataclass(frozen=True)
class Observation:
    head: Row | None
    ears: list[Row]
    runs: dict[str, np.ndarray]


def observe(trial: Trial, device: str, keep_runs: bool = False) -> Observation:
    """Analyses one trial's scan. A refusal becomes rows too, so that it is counted.

    Args:
        trial: The scan, its labels and the bundle.
        device: auto, cpu or cuda.
        keep_runs: Whether to return the ear agents' positions and Q-values.
    """
    about = {"cohort": trial.cohort, "case": trial.case, "patient": trial.patient, **trial.groups}
    subject = None
    try:
        subject = trial.subject()
        model = kept_bundle(trial.model, device)
        result = analyze(
            subject.scan, side=subject.side, model=model, seed=trial.seed, score=bool(trial.labels), progress=None
        )
    except InputError as error:
        refused = {"status": "refused", "reason": str(error)}
        ears = [about | {"side": side, "label": label} | refused for side, label in trial.labels.items()]
        return Observation(about | refused if subject and subject.head is not None else None, ears, {})
    ears = [
        about
        | {"side": side, "label": label}
        | ear_row(trial.case, result, side)
        | _errors(result.ears[side], subject, side)
        for side, label in trial.labels.items()
    ]
    head = None if subject.head is None else about | _head_row(result, subject.head)
    searches = {side: found.search for side in trial.labels if (found := result.ears[side].examination)}
    runs = {
        f"{side}_{name}": getattr(each, name) for side, each in searches.items() for name in ("positions", "q_values")
    }
    return Observation(head, ears, runs if keep_runs else {})


def _head_row(result: Result, truth: np.ndarray) -> Row:
    found = from_named(HEAD, result.head_landmarks)
    row: Row = dict(zip(HEAD, distances(found, truth).tolist(), strict=True))
    row["missed"] = int((present(truth) & ~present(found)).sum())
    if not (sides := located_sides(truth)):
        return row
    pose = head_pose(truth)
    row |= {name: abs(getattr(result.head, name) - getattr(pose, name)) for name in ANGLES if result.head}
    for side in sides:
        box = result.ears[side].boxes.get("tight")
        overlap = box_overlap(box, ear_boxes(truth, pose, side)["tight"]) if box else (0.0, 0.0)
        row[f"{side}_iou"], row[f"{side}_dice"] = overlap
    return row


def ear_row(case: str, result: Result, side: Side) -> Row:
    """As in a batch's `summary.csv`, and with both values of each caliper that a person has moved."""
    ear, row = result.ears[side], next(row for row in result_rows(case, result) if row["side"] == side)
    for name in ear.corrections.calipers if ear.corrections else ():
        if automatic := ear.measurements[name].get("automatic"):
            row |= {f"{name}_automatic": automatic["value"], f"{name}_corrected": ear.measurements[name]["value"]}
    return row


def _errors(ear: Ear, subject: Subject, side: Side) -> Row:
    """Against all that is known of the subject."""
    row: Row = {}
    if ear.status not in ("scored", "measured"):
        return row
    for name, ends in subject.calipers.get(side, {}).items():
        if name in ear.measurements:
            row |= {f"{name}_automatic": ear.measurements[name]["value"], f"{name}_corrected": math.dist(*ends)}
    if side in subject.ears:
        landmarks = from_named(EAR, ear.landmarks)
        errors = distances(landmarks, subject.ears[side]).tolist()
        row |= {f"{name}_error": error for name, error in zip(EAR, errors, strict=True)}
        found, true = (points[rows(EAR, ROUND_WINDOW)].mean(axis=0) for points in (landmarks, subject.ears[side]))
        row["round_window_error"] = float(distances(found, true))
        row["missed"] = int((present(subject.ears[side]) & np.isnan(errors)).sum())
    if side in subject.labyrinths:
        row["dice"] = dice(Volume.from_image(ear.images["labyrinth.seg"]), subject.labyrinths[side])
    if side in subject.cochlear_a and (found_a := ear.measurements["cochlear_a"]["value"]):
        row["cochlear_a_error"] = abs(found_a / subject.cochlear_a[side] - 1)
    return row | _anatomy_errors(ear, subject, side) | _wall_errors(ear, subject.labyrinths.get(side))


def _anatomy_errors(ear: Ear, subject: Subject, side: Side) -> Row:
    """Of the structures that the ear has an outline of, or should have at its resolution."""
    if "anatomy.seg" not in ear.images:
        return {}
    found, row = Volume.from_image(ear.images["anatomy.seg"]), {}
    if truth := subject.anatomy.get(side):
        on_truth = found.labels_on(truth).voxels
        for each, coarsest in COARSEST_OUTLINES.items():
            if (true := truth.voxels == each).any() and within(ear.resolution or 0, coarsest):
                own = on_truth == each
                row[f"{each.id}_dice"] = 2 * (own & true).sum() / (own.sum() + true.sum())
    canal = Segmentation.of_labels(found, ()).points(Structure.FACIAL_CANAL)
    if side in subject.ears and len(canal):
        row["ganglion_to_canal"] = distances(canal, subject.ears[side][EAR.index("geniculate_ganglion")]).min()
    return row


def _wall_errors(ear: Ear, truth: Volume | None) -> Row:
    """Of the first turn's outer wall: from the same trace on the true outline, and from Schurzig's formula."""
    a, b = (ear.measurements[name]["value"] for name in ("cochlear_a", "cochlear_b"))
    if not (truth and ear.basis and a and b and len(ear.basis.wall) > PER_TURN) or ear.verdict == "atypical":
        return {}
    landmarks = dict(zip(EAR, from_named(EAR, ear.landmarks), strict=True))
    true = Survey.of([Segmentation.of_labels(truth, LABYRINTH)], landmarks, ear.basis, None, names=()).basis.wall
    length, formula = ear.basis.wall[PER_TURN], 1.18 * a + 2.69 * b - math.sqrt(0.72 * a * b)
    error = abs(length / true[PER_TURN] - 1) if len(true) > PER_TURN else None
    return {"first_turn_error": error, "first_turn_from_formula": abs(length / formula - 1)}
