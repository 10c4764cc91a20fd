"""Findings in plain words, and the verdict from all the evidence."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from ..anatomy.axes import CANALS
from ..catalogue.landmarks import SIDES, title
from ..catalogue.malformations import MALFORMATION_CLASSES
from ..catalogue.measurements import QUANTITIES, Quantity, within
from ..catalogue.structures import ABSENCES
from ..records.anatomy import Finding, Measurement
from ..records.result import Ear, Result
from .insertion import insertion
from .patterns import find_patterns
from .shapes import inside_cochlea, instead_of_cochlea
from .surgical import checklist

DECISIVE_ERRORS = 2  # how many expected errors a value must lie past its limit
MISSED_CANAL = 1.5  # its landmark's deviation from normal ears, as it enters the score
LEAST_ASYMMETRY = 0.1  # of the larger side


def interpreted(ear: Ear) -> Ear:
    """A measured ear, with all that follows from its measurements: findings, verdict, checklist and insertion."""
    described = replace(ear, findings=_findings(ear))
    path = insertion(described) if ear.basis else "This ear has no trace of its cochlea. Analyse the scan again."
    reasons = {name: reason for name, reason in ear.not_assessed.items() if name != "insertion"}
    if isinstance(path, str):
        ear = replace(ear, insertion=None, not_assessed=reasons | {"insertion": path})
    else:
        ear = replace(ear, insertion=path, not_assessed=reasons)
    if ear.status != "scored":
        return ear
    return _with_verdict(replace(ear, surgical=None if ear.surgical is None else checklist(ear)), described.findings)


def _findings(ear: Ear) -> list[Finding]:
    """The decisive ones first, and none that a person has dismissed."""
    inside = inside_cochlea(ear)
    # In new bone they are there, but hidden. In a cavity it goes without saying that they are not.
    explained = (
        ("cochlea", "modiolus") if inside and inside["decisive"] and inside["about"] in ("new_bone", "cavity") else ()
    )
    findings = [*filter(None, [inside]), *(_absence(ear, name) for name in ear.absent if name not in explained)]
    limited = {name: each for name, each in ear.measurements.items() if quantity_of(name, each).normal}
    findings += [finding for name, each in limited.items() for finding in _past_limits(name, each, ear.absent)]
    dismissed = ear.corrections.dismissed if ear.corrections else []
    return sorted((each for each in findings if each["about"] not in dismissed), key=lambda each: not each["decisive"])


def _with_verdict(ear: Ear, findings: list[Finding]) -> Ear:
    assert ear.score is not None and ear.threshold is not None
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
    """Its row in the table. A caliper that a person added has none."""
    low, high = measurement["normal"]
    if name in QUANTITIES:
        return QUANTITIES[name]
    return Quantity(title(name), "", unit=measurement["unit"], low=low, high=high)


def _absence(ear: Ear, name: str) -> Finding:
    if name == "cochlea" and (finding := instead_of_cochlea(ear)):
        return finding
    text = ABSENCES[name].finding if name in ABSENCES else f"No {title(name).lower()} found"
    return Finding(text=text, about=name, decisive=not _may_be_blurred_away(ear, name))


def _may_be_blurred_away(ear: Ear, name: str) -> bool:
    """Thick slices can lose a thin canal from the outline. The models of normal ears must then miss it too."""
    is_corrected = ear.corrections and "labyrinth" in ear.corrections.outlines
    if name not in CANALS or name not in ear.shares or is_corrected or within(ear.resolution or 0, 0.6):
        return False
    return (ear.score or 0) * math.sqrt(ear.shares[name] * len(ear.shares)) < MISSED_CANAL


def _past_limits(name: str, measurement: Measurement, absent: list[str]) -> Iterator[Finding]:
    quantity, value = quantity_of(name, measurement), measurement["value"]
    if value is None:
        return
    low, high = measurement["normal"]
    if quantity.high_needs not in (None, *absent):
        high = None
    below, above = (0 if low is None else low - value), (0 if high is None else value - high)
    if max(below, above) > 0:
        margin = DECISIVE_ERRORS * (measurement["error"] or 0)
        # A value just past its limit would round to the limit itself.
        shown = f"{value:.1f}" if max(below, above) > 0.05 else f"{value:.2f}"
        text = f"{quantity.title} {shown} {quantity.unit} (normal {quantity.normal})"
        yield Finding(text=text, about=name, decisive=max(below, above) > margin)
