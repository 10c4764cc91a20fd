"""Trials on labelled scans: as they are, altered, and turned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from innerear import InputError, extract_rois
from innerear.bundle.bundle import Bundle
from innerear.catalogue.landmarks import HEAD, SIDES, Side, from_named
from innerear.catalogue.malformations import MALFORMATIONS
from innerear.core.geometry import affine_of, rotation, transform
from innerear.core.tables import read_table
from innerear.roi.boxes import ear_frame
from innerear.roi.pose import head_pose
from innerear.simulate.malformations import draw_plan

from ..cases.labelled import LabelledCase, read_case
from ..synthesis.grafts import with_artificial_aplasia, with_cystic_cochlea, with_graft
from .trials import Subject, Trial

REAL, SEEN, SIMULATED_CASES = "real", "seen in training", "simulated cases"
ALTERED, NOISY, ROTATIONS = "real, altered", "real, altered, with 100 HU of noise", "rotations"
INHERITED = ", seen by the starting bundle"
ARTIFICIAL = ("artificial_aplasia", "cystic_cochlea")
# The ROI paper's grid, in degrees.
YAWS = ROLLS = range(-15, 16, 5)
PITCHES = range(-20, 31, 10)


@dataclass(frozen=True)
class BundleChoice:
    """Chooses, for each patient, a bundle that was not trained on them if there is one."""

    main: Path
    seen_by_head: set[str]
    seen_by_ear: set[str]  # in training or calibration
    held_out: dict[str, Path]  # by patient: a bundle whose ear models were trained without them
    inherited: set[str] = field(default_factory=set)  # of those, whom the weights had seen before that training

    def for_ears(self, case: LabelledCase, cohort: str) -> tuple[str, Path]:
        """The cohort to report the case in, which is `cohort` if it is unseen, and the bundle's folder."""
        if case.key in self.held_out:
            return cohort + INHERITED * (case.key in self.inherited), self.held_out[case.key]
        return SEEN if case.key in self.seen_by_ear else cohort, self.main


def apply_labels(path: Path, data: Path, split: str | None) -> dict[str, LabelledCase]:
    """The cases that a CSV file lists, with its labels and patients in place of their own.

    Args:
        path: The CSV file.
        data: The folder of the cases that it names.
        split: If given, only the cases in this split.
    """
    cases: dict[str, LabelledCase] = {}
    for name, ears, label, patient in label_rows(path, split, data):
        case = cases.get(name) or replace(read_case(data / name), ear_labels=dict.fromkeys(SIDES, "unknown"))
        cases[name] = replace(
            case,
            patient=patient or case.patient,
            ear_labels=case.ear_labels | dict.fromkeys(ears, label if label in ("normal", "unknown") else "malformed"),
            malformations=case.malformations | dict.fromkeys(ears, label),
        )
    return cases


def label_rows(path: Path, split: str | None, data: Path | None = None) -> list[tuple[str, Sequence[Side], str, str]]:
    """Each line's case, sides, label and patient. The arguments are those of `apply_labels`."""
    rows: list[tuple[str, Sequence[Side], str, str]] = []
    patients: dict[str, str] = {}
    splits: dict[str, set[str]] = {}
    for line, row in read_table(path, key=["case"]).items():
        name, side, label = row["case"], row.get("side", "").lower() or "both", row.get("label", "").lower()
        if side not in (*SIDES, "both") or not label:
            raise InputError(f"{path}, line {line}, needs a label, and right, left or both as its side.")
        if data and not (data / name).exists():
            raise InputError(f"{path}, line {line}, names {name!r}, which is not in {data}.")
        patients[name] = row.get("patient") or patients.get(name) or (read_case(data / name).patient if data else name)
        splits.setdefault(patients[name], set()).add(row.get("split", "").lower())
        if split is None or row.get("split", "").lower() == split.lower():
            rows.append((name, [each for each in SIDES if side in (each, "both")], label, patients[name]))
    if mixed := [patient for patient, own in splits.items() if len(own) > 1]:
        raise InputError(f"{path} has patient {mixed[0]!r} in more than one split. Keep each patient in one.")
    if not rows:
        raise InputError(f"{path} lists no case{f' in split {split!r}' if split else ''}.")
    return rows


def labelled_trials(cases: dict[str, LabelledCase], models: BundleChoice) -> Iterator[Trial]:
    """Each case that has a head, as it was scanned."""
    for name, case in cases.items():
        if not case.has_head:
            continue
        cohort, model = models.for_ears(case, SIMULATED_CASES if case.simulated else REAL)
        labels = {side: case.label(side) for side in SIDES}
        subject = partial(_as_scanned, case, case.key not in models.seen_by_head or cohort == SEEN)
        yield Trial(cohort, name, case.patient, subject, labels, model)


def altered_trials(cases: dict[str, LabelledCase], models: BundleChoice) -> Iterator[Trial]:
    """For normal ears that have an outline. Both ears of a scan are altered at once."""
    for name, case in cases.items():
        sides = [side for side in case.normal_ears if case.has_head and case.labyrinth(side)]
        kinds = [*product((0, 100), ("normal", *ARTIFICIAL)), *product((0,), MALFORMATIONS)]
        for noise, label in kinds if sides else ():
            cohort, model = models.for_ears(case, NOISY if noise else ALTERED)
            if cohort != SEEN:
                subject = partial(_altered, case, sides, label, noise)
                yield Trial(
                    cohort, f"{name}_{label}_{noise}", case.patient, subject, dict.fromkeys(sides, label), model
                )


def rotation_trials(case: LabelledCase, model: Path, bundle: Bundle) -> Iterator[Trial]:
    """The reference is `bundle`'s result on the unrotated case, rotated likewise. `model` is its folder."""
    upright = extract_rois(case.source, model=bundle, progress=None).head
    if not upright:
        raise InputError(f"No head was found in {case.name}, so there is nothing to compare its rotations with.")
    for yaw, roll, pitch in product(YAWS, ROLLS, PITCHES):
        subject = partial(_turned, case, from_named(HEAD, upright.landmarks), yaw, roll, pitch)
        turns = {"turn_yaw": yaw, "turn_roll": roll, "turn_pitch": pitch}
        yield Trial(ROTATIONS, f"{case.name}_{yaw}_{roll}_{pitch}", case.patient, subject, {}, model, turns)


def _as_scanned(case: LabelledCase, with_head: bool) -> Subject:
    labyrinths = {side: outline for side in SIDES if (outline := case.labyrinth(side))}
    has_head = with_head and not np.isnan(case.head).all()
    anatomy = {side: case.anatomy(side) for side in case.ears_with_anatomy}
    calipers = {side: case.corrections(side).calipers for side in SIDES}
    return Subject(
        case.source, case.head if has_head else None, case.ears, labyrinths, anatomy=anatomy, calipers=calipers
    )


def _altered(case: LabelledCase, sides: list[Side], label: str, noise: float) -> Subject:
    scan = case.load().scan
    for side in sides:
        rng, labyrinth = np.random.default_rng(list(f"{case.name} {side} {label}".encode())), case.labyrinth(side)
        assert labyrinth is not None
        if label == "artificial_aplasia":
            scan = with_artificial_aplasia(scan, labyrinth, rng)
        elif label == "cystic_cochlea":
            scan = with_cystic_cochlea(scan, labyrinth)
        for malformation in (each for each in MALFORMATIONS if each == label):
            frame = ear_frame(case.approximate_head, head_pose(case.approximate_head), side)
            scan = with_graft(scan, labyrinth, frame, draw_plan(rng, malformation), int(rng.integers(2**31)))
    if noise:
        unit_noise = rng.standard_normal(scan.voxels.shape, dtype=np.float32)
        scan = replace(scan, voxels=scan.voxels + (unit_noise * noise).astype(np.int16))
    return Subject(scan)


def _turned(case: LabelledCase, landmarks: np.ndarray, yaw: int, roll: int, pitch: int) -> Subject:
    """Resampled on the scanner's axes, as if the patient had lain so."""
    scan, centre = case.load().scan, np.nanmean(landmarks, axis=0)
    linear = rotation((0, 0, yaw)) @ rotation((0, -roll, 0)) @ rotation((-pitch, 0, 0))
    turn = affine_of(linear, centre - linear @ centre)
    turned = replace(scan, affine=turn @ scan.affine)
    low, high = turned.corners().min(axis=0), turned.corners().max(axis=0)
    shape = tuple(np.ceil((high - low) / scan.spacing).astype(int)[::-1])
    return Subject(turned.resample(affine_of(np.diag(scan.spacing), low), shape), transform(turn, landmarks))
