"""Findings in plain words, and the verdict from all the evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ..catalogue.landmarks import SIDES, title
from ..catalogue.malformations import MALFORMATION_CLASSES
from ..catalogue.measurements import QUANTITIES, Quantity, duct_length
from ..catalogue.structures import ABSENCES
from ..core.errors import InputError
from ..records.anatomy import Finding, Measurement
from ..records.result import Ear, Result
from .patterns import find_patterns
from .shapes import cyst, instead_of_cochlea

DECISIVE_ERRORS = 2  # how many expected errors a value must lie past its limit
LEAST_ASYMMETRY = 0.1  # of the larger side


def with_verdict(ear: Ear) -> Ear:
    """A scored ear, with the findings and the verdict that its evidence gives."""
    assert ear.score is not None and ear.threshold is not None
    findings = [_absence(ear, name) for name in ear.absent]
    findings += filter(None, [cyst(ear)])
    findings += [finding for name, each in ear.measurements.items() for finding in _past_limits(name, each)]
    findings.sort(key=lambda finding: not finding["decisive"])
    decided_by: list[Literal["score", "findings"]] = []
    if ear.score > ear.threshold:
        decided_by.append("score")
    if any(finding["decisive"] for finding in findings):
        decided_by.append("findings")
    ear = replace(ear, findings=findings, decided_by=decided_by, verdict="atypical" if decided_by else "typical")
    return ear if ear.patterns is None else _with_patterns(ear)


def _with_patterns(ear: Ear) -> Ear:
    """A class that is named is no longer listed as not ruled out, and goes back there if a correction drops it."""
    patterns = find_patterns(ear)
    before, now = (
        [MALFORMATION_CLASSES[each["name"]].title for each in own if each["name"] in MALFORMATION_CLASSES]
        for own in (ear.patterns or [], patterns)
    )
    return replace(ear, patterns=patterns, not_excluded=[each for each in ear.not_excluded + before if each not in now])


def with_calipers(ear: Ear, name: str, ends: Sequence[Sequence[float]]) -> Ear:
    """The ear after a person has moved one measurement's end points. The automatic values are kept.

    Args:
        ear: A measured ear.
        name: The measurement.
        ends: Its two new end points, in LPS.
    """
    if name not in ear.measurements or not ear.measurements[name]["ends"]:
        raise InputError(f"This ear has no calipers for {name!r}. Use a measurement that has end points.")

    def changed(name: str, value: float, ends: list[list[float]] | None) -> Measurement:
        old = ear.measurements[name]
        return {**old, "value": round(value, 2), "ends": ends, "automatic": old.get("automatic", old)}

    length = math.dist(*ends)
    changes = {name: changed(name, length, [list(map(float, end)) for end in ends])}
    if name == "cochlear_a" and ear.measurements["duct_length"]["value"] is not None:
        changes["duct_length"] = changed("duct_length", duct_length(length), None)
    moved = replace(ear, measurements=ear.measurements | changes)
    return with_verdict(moved) if ear.verdict else moved


def asymmetries(result: Result) -> dict[str, str]:
    """The inner ear's measurements that differ between the sides by more than their errors explain."""
    right, left = (result.ears[side].measurements if side in result.ears else {} for side in SIDES)
    found = {}
    for name, quantity in QUANTITIES.items():
        if not quantity.symmetric or name not in right or name not in left:
            continue
        one, other = right[name], left[name]
        if one["value"] is None or other["value"] is None:
            continue
        explained = DECISIVE_ERRORS * math.hypot(one["error"] or 0, other["error"] or 0)
        if abs(one["value"] - other["value"]) > max(explained, LEAST_ASYMMETRY * max(one["value"], other["value"])):
            found[name] = (
                f"{quantity.title} differs: right {one['value']:.1f}, left {other['value']:.1f} {quantity.unit}"
            )
    return found


def quantity_of(name: str, measurement: Measurement) -> Quantity:
    """Its row in the table. A result of another version may hold a measurement that has none."""
    low, high = measurement["normal"]
    if name in QUANTITIES:
        return QUANTITIES[name]
    return Quantity(title(name), "", unit=measurement["unit"], low=low, high=high)


def _absence(ear: Ear, name: str) -> Finding:
    if name == "cochlea" and (finding := instead_of_cochlea(ear)):
        return finding
    text = ABSENCES[name].finding if name in ABSENCES else f"No {title(name).lower()} found"
    return Finding(text=text, about=name, decisive=True)


def _past_limits(name: str, measurement: Measurement) -> Iterator[Finding]:
    quantity, value = quantity_of(name, measurement), measurement["value"]
    if value is None:
        return
    low, high = measurement["normal"]
    below, above = (0 if low is None else low - value), (0 if high is None else value - high)
    if max(below, above) > 0:
        margin = DECISIVE_ERRORS * (measurement["error"] or 0)
        # A value just past its limit would round to the limit itself.
        shown = f"{value:.1f}" if max(below, above) > 0.05 else f"{value:.2f}"
        text = f"{quantity.title} {shown} {quantity.unit} (normal {quantity.normal})"
        yield Finding(text=text, about=name, decisive=below > margin or (quantity.high_decides and above > margin))
