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
from ..trainers.agents import BEYOND_FIELD
from .labelled import Labelled
from .predictions import Prediction

# A point is doubtful beyond this many mm from where it is expected, plus twice what is usual in the other cases.
HEAD_SLACK, EAR_SLACK, SET_SLACK = 3.0, 2.0, 4.0
WRONG_SIDE = 10.0  # mm nearer to the other ear than to its own


@dataclass(frozen=True)
class Remark:
    case: str
    text: str
    left_out: bool = False

    def __str__(self) -> str:
        return f"{self.case}: {'Left out. ' * self.left_out}{self.text}"


def check_labels(
    cases: Sequence[Labelled], predictions: Sequence[Prediction], sets: Mapping[str, SetRecipe]
) -> tuple[list[Labelled], list[Remark]]:
    """The usable cases, located by the predictions where they have no points of their own; and what is wrong."""
    usable: list[tuple[Labelled, Prediction]] = []
    remarks: list[Remark] = []
    owners: dict[str, Labelled] = {}
    for case, prediction in zip(cases, predictions, strict=True):
        case = _located(case, prediction)
        owner = owners.setdefault(prediction.voxels, case)
        twice = owner.key != case.key and f"It has the scan of {owner.name}, under another patient key."
        if fault := prediction.refusal or twice or _fault(case, prediction):
            remarks.append(Remark(case.name, fault, left_out=True))
        else:
            usable.append((case, prediction))
            remarks += _contradicted(case, prediction)
    remarks += _unusual_points(usable, sets)
    return [case for case, _ in usable], sorted(remarks, key=lambda remark: (not remark.left_out, remark.case))


def _located(case: Labelled, prediction: Prediction) -> Labelled:
    def filled(own: np.ndarray, group: str, names: tuple[str, ...]) -> np.ndarray:
        return np.where(present(own)[:, None], own, from_named(names, prediction.points.get(group, {})))

    ears = {side: own if present(own).sum() > 8 else filled(own, side, EAR) for side, own in case.placed_ears.items()}
    placed = case.placed if len(case.located) == len(SIDES) else filled(case.placed, "head", HEAD)
    return replace(case, placed=placed, placed_ears=ears)


def _fault(case: Labelled, prediction: Prediction) -> str | None:
    field = prediction.field_of_view
    points = {_title(group, name): np.array(p) for group, named in case.points.items() for name, p in named.items()}
    if outside := [title for title, point in points.items() if not field.contains(point, -BEYOND_FIELD)]:
        return f"{outside[0]} lies outside the scan."
    try:
        check_given(field.only_inside(case.placed), field)
    except InputError as error:
        return str(error)
    for (title, point), (side, other) in product(points.items(), (SIDES, SIDES[::-1])):
        own_gap, other_gap = (distances(point, labyrinth_centre(case.placed, each)) for each in (side, other))
        if title.startswith(side) and own_gap > other_gap + WRONG_SIDE:
            return f"{title} lies at the {other} ear."
    return None


def _contradicted(case: Labelled, prediction: Prediction) -> Iterator[Remark]:
    for side in case.normal_ears:
        if findings := prediction.findings.get(side):
            yield Remark(case.name, f"The {side} ear is marked normal, but InnerEar finds: {'; '.join(findings)}.")
    if not any(case.points.values()):
        yield Remark(case.name, "No point is confirmed or moved, so it teaches the agents nothing.")


def _unusual_points(cases: Sequence[tuple[Labelled, Prediction]], sets: Mapping[str, SetRecipe]) -> Iterator[Remark]:
    gaps: dict[tuple[str, float, str], dict[str, float]] = defaultdict(dict)
    for case, prediction in cases:
        for group in ("head", *SIDES):
            for name, point in case.points[group].items():
                if predicted := prediction.points.get(group, {}).get(name):
                    about = _title(group, name), HEAD_SLACK if group == "head" else EAR_SLACK, "InnerEar's"
                    gaps[about][case.name] = float(np.linalg.norm(np.subtract(point, predicted)))
    for name, recipe in sets.items():
        for label, by_case in _gaps_from_usual([case for case, _ in cases], name, recipe).items():
            gaps[label, SET_SLACK, "its usual place"] = by_case

    for (title, slack, reference), by_case in gaps.items():
        for case_name, gap in by_case.items():
            others = [each for other, each in by_case.items() if other != case_name]
            if gap > slack + 2 * np.median(others or [0]):
                yield Remark(case_name, f"{title} is {gap:.1f} mm from {reference}.")


def _gaps_from_usual(cases: Sequence[Labelled], name: str, recipe: SetRecipe) -> dict[str, dict[str, float]]:
    """By label and case. No model knows a new set, so the cases are compared with each other."""
    places: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for case in cases:
        for side, frame in set_frames(recipe.frame, case.placed).items():
            for label in set_labels(recipe.team.landmarks, side):
                if point := case.sets[name][label]:
                    places[label][case.name] = transform(np.linalg.inv(frame), point)
    usual = {label: np.median(list(by_case.values()), axis=0) for label, by_case in places.items()}
    return {
        label: {case: float(distances(place, usual[label])) for case, place in by_case.items()}
        for label, by_case in places.items()
    }


def _title(group: str, name: str) -> str:
    return f"{group} {name}" if group in SIDES else name
