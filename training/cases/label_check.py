"""Checks the labels before anything learns from them.

A case whose labels cannot be right is left out. A label that is merely unusual is named and kept, since a good
correction looks just the same.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from innerear.agents.landmark_set import set_frames, set_labels
from innerear.catalogue.landmarks import EAR, HEAD, SIDES, from_named
from innerear.core.errors import InputError
from innerear.core.geometry import distances, present, transform
from innerear.roi.plausibility import check_given
from innerear.simulate.cases import labyrinth_centre

from ..settings.recipe import SetRecipe
from .labelled import BEYOND_FIELD, LEAST_EAR_POINTS, LabelledCase
from .predictions import Prediction

# A point is doubtful beyond this many mm from where it is expected, plus twice the other cases' median distance.
HEAD_TOLERANCE, EAR_TOLERANCE, SET_TOLERANCE = 3.0, 2.0, 4.0
WRONG_SIDE = 10.0  # mm nearer to the other ear than to its own


@dataclass(frozen=True)
class Remark:
    case: str
    text: str
    left_out: bool = False

    def __str__(self) -> str:
        return f"{self.case}: {'Left out. ' * self.left_out}{self.text}"


def check_labels(
    cases: Sequence[LabelledCase], predictions: Sequence[Prediction], sets: Mapping[str, SetRecipe]
) -> tuple[list[LabelledCase], list[Remark]]:
    """The usable cases, with predictions where they lack approximate landmarks, and the remarks on all cases.

    Args:
        cases: The cases to check.
        predictions: One for each case.
        sets: The user's own landmark sets, by name.
    """
    usable: list[tuple[LabelledCase, Prediction]] = []
    remarks: list[Remark] = []
    first_with_scan: dict[str, LabelledCase] = {}
    for case, prediction in zip(cases, predictions, strict=True):
        case = _filled_in(case, prediction)
        first = first_with_scan.setdefault(prediction.voxel_digest, case)
        duplicate = first.key != case.key and f"It has the scan of {first.name}, under another patient key."
        if fault := prediction.refusal or duplicate or _fault(case, prediction):
            remarks.append(Remark(case.name, fault, left_out=True))
        else:
            usable.append((case, prediction))
            remarks += _contradicted(case, prediction)
    remarks += _unusual_points(usable, sets)
    return [case for case, _ in usable], sorted(remarks, key=lambda remark: (not remark.left_out, remark.case))


def _filled_in(case: LabelledCase, prediction: Prediction) -> LabelledCase:
    def filled(own: np.ndarray, group: str, names: tuple[str, ...]) -> np.ndarray:
        return np.where(present(own)[:, None], own, from_named(names, prediction.points.get(group, {})))

    if not case.has_head:
        return case
    ears = {
        side: own if present(own).sum() > 8 else filled(own, side, EAR) for side, own in case.approximate_ears.items()
    }
    head = (
        case.approximate_head if len(case.located_ears) == len(SIDES) else filled(case.approximate_head, "head", HEAD)
    )
    return replace(case, approximate_head=head, approximate_ears=ears)


def _fault(case: LabelledCase, prediction: Prediction) -> str | None:
    field = prediction.field_of_view
    points = {_title(group, name): np.array(p) for group, named in case.points.items() for name, p in named.items()}
    if outside := [title for title, point in points.items() if not field.contains(point, -BEYOND_FIELD)]:
        return f"{outside[0]} lies outside the scan."
    if not case.has_head:
        return None if case.located_ears else f"A crop needs {LEAST_EAR_POINTS} or more landmarks of its ear."
    try:
        check_given(field.only_inside(case.approximate_head), field)
    except InputError as error:
        return str(error)
    for (title, point), (side, other) in product(points.items(), (SIDES, SIDES[::-1])):
        own_gap, other_gap = (distances(point, labyrinth_centre(case.approximate_head, each)) for each in (side, other))
        if title.startswith(side) and own_gap > other_gap + WRONG_SIDE:
            return f"{title} lies at the {other} ear."
    return None


def _contradicted(case: LabelledCase, prediction: Prediction) -> Iterator[Remark]:
    for side in case.normal_ears:
        if findings := prediction.findings.get(side):
            yield Remark(case.name, f"The {side} ear is marked normal, but InnerEar finds: {'; '.join(findings)}.")
    if not any(case.points.values()):
        yield Remark(case.name, "No point is confirmed or moved, so it teaches the agents nothing.")


def _unusual_points(
    cases: Sequence[tuple[LabelledCase, Prediction]], sets: Mapping[str, SetRecipe]
) -> Iterator[Remark]:
    gaps: dict[tuple[str, float, str], dict[str, float]] = defaultdict(dict)
    for case, prediction in cases:
        for group in ("head", *SIDES):
            for name, point in case.points[group].items():
                if predicted := prediction.points.get(group, {}).get(name):
                    about = _title(group, name), HEAD_TOLERANCE if group == "head" else EAR_TOLERANCE, "InnerEar's"
                    gaps[about][case.name] = float(np.linalg.norm(np.subtract(point, predicted)))
    for name, recipe in sets.items():
        for label, by_case in _distances_from_median([case for case, _ in cases], name, recipe).items():
            gaps[label, SET_TOLERANCE, "its usual place"] = by_case

    for (title, tolerance, reference), by_case in gaps.items():
        for case_name, gap in by_case.items():
            others = [each for other, each in by_case.items() if other != case_name]
            if gap > tolerance + 2 * np.median(others or [0]):
                yield Remark(case_name, f"{title} is {gap:.1f} mm from {reference}.")


def _distances_from_median(cases: Sequence[LabelledCase], name: str, recipe: SetRecipe) -> dict[str, dict[str, float]]:
    """By label and case. No model knows a new set, so the cases are compared with each other."""
    positions: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for case in cases:
        for side, frame in set_frames(recipe.frame, case.approximate_head).items():
            for label in set_labels(recipe.architecture.landmarks, side):
                if point := case.sets[name][label]:
                    positions[label][case.name] = transform(np.linalg.inv(frame), point)
    usual = {label: np.median(list(by_case.values()), axis=0) for label, by_case in positions.items()}
    return {
        label: {case: float(distances(position, usual[label])) for case, position in by_case.items()}
        for label, by_case in positions.items()
    }


def _title(group: str, name: str) -> str:
    return f"{group} {name}" if group in SIDES else name
