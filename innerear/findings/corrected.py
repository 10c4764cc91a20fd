"""An ear after a person's corrections. Measurements, findings and verdict follow; the score stays the networks'."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..anatomy.label_images import labels_of
from ..anatomy.segmentation import Segmentation
from ..anatomy.survey import Survey, withhold_meaningless
from ..catalogue.landmarks import EAR_SETS
from ..catalogue.measurements import QUANTITIES, ROUND_WINDOW, duct_length
from ..catalogue.structures import BY_VALUE, INNER_EAR, LABYRINTH, MIDDLE_EAR, SURROUNDINGS, Structure
from ..core.geometry import affine_of, centred_grid
from ..records.anatomy import Measurement
from ..records.corrections import OUTLINES, Corrections, Ends
from ..records.result import Ear
from ..records.review import same_place
from ..scan.volume import Volume
from .verdict import interpreted

# The grid on which the inner ear's outlines are joined, in the fitted frame.
GRID = affine_of(np.eye(3), (-0.5, 6.4, 1.2)) @ centred_grid(np.full(3, 0.2), 130)
SHAPE = (130, 130, 130)


def corrected(ear: Ear, corrections: Corrections) -> Ear:
    """In place of any earlier corrections. The ear as the models gave it is kept in `automatic`.

    Args:
        ear: With its images, among them each corrected outline that `corrections` names.
        corrections: All that a person has changed in it.
    """
    automatic = replace(ear.automatic or ear, images=ear.images, examination=ear.examination)
    if not corrections or not automatic.measurements:
        return automatic
    ear = replace(automatic, corrections=corrections, automatic=automatic)
    moved = [name for name, point in corrections.landmarks.items() if not same_place(point, ear.landmarks.get(name))]
    ear = replace(ear, landmarks=ear.landmarks | {name: corrections.landmarks[name] for name in moved})
    if ear.basis and "labyrinth.seg" in ear.images and (moved or corrections.outlines):
        ear = _measured_again(ear, moved, corrections.outlines)
    measurements = dict(ear.measurements)
    for name, ends in corrections.calipers.items():
        measurements |= _with_calipers(ear, name, ends)
    for name, before in automatic.measurements.items():
        if measurements[name] != before:
            measurements[name] = {**measurements[name], "automatic": before}
    return interpreted(replace(ear, measurements=measurements))


def _with_calipers(ear: Ear, name: str, ends: Ends) -> dict[str, Measurement]:
    length = math.dist(*ends)
    old = ear.measurements.get(name) or Measurement(
        value=None, unit="mm", reason=None, error=None, normal=[None, None], ends=None
    )
    error = old["error"] or (ear.basis.errors.get(name) if ear.basis else None)
    changes: dict[str, Measurement] = {
        name: {**old, "value": round(length, 2), "reason": None, "error": error, "ends": ends}
    }
    if name == "cochlear_a" and (duct := ear.measurements["duct_length"])["value"] is not None:
        changes["duct_length"] = {**duct, "value": round(duct_length(length), 2)}
    return changes


def _measured_again(ear: Ear, moved: Collection[str], outlines: Collection[str]) -> Ear:
    """Only what a change bears on. Stored outlines are a little coarser than the probabilities that gave the rest."""
    assert ear.basis and ear.resolution
    labels, changed, resolution = {}, set[Structure](), ear.resolution
    for name in (name for name in OUTLINES if f"{name}.seg" in ear.images):
        labels[name] = before = labels_of(ear.images[f"{name}.seg"])
        if name in outlines:
            labels[name] = after = labels_of(ear.images[f"{name}.corrected.seg"])
            changed |= _differing(before, after) | _differing(after, before)
    if {*moved} & {*EAR_SETS["labyrinth"]}:  # they set the labyrinth's axes
        changed |= {*LABYRINTH}
    names = [
        name
        for name, each in QUANTITIES.items()
        if name in ear.measurements
        and ({*each.structures, *each.follows} & changed or {*each.landmarks, *each.stand_ins} & {*moved})
    ]
    scan = Volume.from_image(ear.images["roi"])
    # The planes need every landmark of the labyrinth, even one that was marked not visible.
    needed = {name: point for name, point in (ear.automatic or ear).landmarks.items() if name in EAR_SETS["labyrinth"]}
    landmarks = {name: np.array(point or needed.get(name) or [np.nan] * 3) for name, point in ear.landmarks.items()}
    survey = Survey.of(_segmentations(ear, labels), landmarks, ear.basis, scan, moved, names)
    if ear.status == "measured":  # a crop's edge still cuts off what it did
        names = [name for name in names if ear.measurements[name]["value"] is not None]
    again = survey.measurements(resolution)
    ear = replace(ear, measurements=withhold_meaningless(ear.measurements | {name: again[name] for name in names}))
    if changed & {*INNER_EAR}:
        ear = replace(ear, planes=survey.planes, absent=survey.absent(resolution) if ear.verdict else [])
    return replace(ear, basis=survey.basis) if changed & {*LABYRINTH} or {*moved} & {*ROUND_WINDOW} else ear


def _differing(labels: Volume, others: Volume) -> set[Structure]:
    own = labels.voxels[labels.voxels != others.labels_on(labels).voxels]
    return {BY_VALUE[value] for value in np.unique(own) if value}


def _segmentations(ear: Ear, labels: dict[str, Volume]) -> list[Segmentation]:
    assert ear.basis
    grid = Volume(np.zeros(SHAPE, np.uint8), np.array(ear.basis.frame) @ GRID)
    for each in reversed(labels.values()):
        own = each.labels_on(grid).voxels
        np.copyto(grid.voxels, own, where=(own > 0) & (own <= max(INNER_EAR)))
    if "anatomy" not in labels:
        return [Segmentation.of_labels(grid, LABYRINTH)]
    around = [each for each in MIDDLE_EAR + SURROUNDINGS if each in labels["anatomy"].voxels]
    return [Segmentation.of_labels(grid, INNER_EAR), Segmentation.of_labels(labels["anatomy"], around)]
