"""One scan through the pipeline, and its result as rows of figures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from innerear import InputError, analyze
from innerear.catalogue.landmarks import EAR, HEAD, Side, from_named, located_sides, rows
from innerear.catalogue.measurements import ROUND_WINDOW
from innerear.core.geometry import distances, present
from innerear.records.result import Ear, Result
from innerear.roi.boxes import ear_boxes
from innerear.roi.pose import head_pose
from innerear.scan.read import Source
from innerear.scan.volume import Volume

from ..bundles import loaded_bundle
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


@dataclass(frozen=True)
class Trial:
    cohort: str
    case: str
    patient: str
    subject: Callable[[], Subject]  # called in the worker, so that scans are made where they are used
    labels: dict[Side, str]  # "normal", "unknown" or a malformation's name, for the ears to be scored
    model: Path
    groups: dict[str, Any] = field(default_factory=dict)  # further columns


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
        model = loaded_bundle(trial.model, device)
        result = analyze(subject.scan, side=subject.side, model=model, score=bool(trial.labels), progress=None)
    except InputError as error:
        refused = {"status": "refused", "reason": str(error)}
        ears = [about | {"side": side, "label": label} | refused for side, label in trial.labels.items()]
        return Observation(about | refused if subject and subject.head is not None else None, ears, {})
    ears = [
        about | {"side": s, "label": label} | _ear_row(result.ears[s], subject, s) for s, label in trial.labels.items()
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


def _ear_row(ear: Ear, subject: Subject, side: Side) -> Row:
    row: Row = {"status": ear.status, "reason": ear.reason, "verdict": ear.verdict, "resolution": ear.resolution}
    if ear.status not in ("scored", "measured"):
        return row
    if ear.status == "scored":
        row |= {"ours": ear.score, "A": ear.scores["A"], "decided_by": " ".join(ear.decided_by)}
        row |= {f"{score}_{name}": value for score in "DUC" for name, value in ear.scores[score].items()}
        row |= {"findings": "; ".join(ear.decisive_findings)}
        row |= {"patterns": " ".join(each["name"] for each in ear.patterns or [])}
    row |= {name: measurement["value"] for name, measurement in ear.measurements.items()}
    if side in subject.ears:
        landmarks = from_named(EAR, ear.landmarks)
        errors = distances(landmarks, subject.ears[side]).tolist()
        row |= {f"{name}_error": error for name, error in zip(EAR, errors, strict=True)}
        found, true = (points[rows(EAR, ROUND_WINDOW)].mean(axis=0) for points in (landmarks, subject.ears[side]))
        row["round_window_error"] = float(distances(found, true))
        row["missed"] = int((present(subject.ears[side]) & np.isnan(errors)).sum())
    if side in subject.labyrinths:
        row["dice"] = dice(Volume.from_image(ear.images["labyrinth.seg"]), subject.labyrinths[side])
    if side in subject.cochlear_a and row["cochlear_a"]:
        row["cochlear_a_error"] = abs(row["cochlear_a"] / subject.cochlear_a[side] - 1)
    return row
