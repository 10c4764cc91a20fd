"""A scan's result in the scene: the text of `result.json`, its images, its landmarks and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np
import SimpleITK as sitk

from innerear.anatomy.label_images import labels_of, to_image
from innerear.catalogue.landmarks import NamedPoints, Side
from innerear.catalogue.structures import Structure
from innerear.core.codec import decode, encode
from innerear.findings.corrected import corrected
from innerear.records.corrections import OUTLINES, Corrections
from innerear.records.result import Ear, Result
from innerear.records.review import same_place
from innerear.scan.volume import Volume
from innerear.storage.result_folder import SUMMARY, parse_result

from . import edits, landmarks, parts, tables, views
from .coordinates import Fingerprint, fill, flip, local_volume, world_volume

RECORD = parts.RESULT + "record"
# With their nodes' titles.
IMAGES = {
    "heatmap": "heatmap",
    "roi": "report crop",
    "context": "wide crop",
    "labyrinth.seg": "labyrinth labels",
    "anatomy.seg": "anatomy labels",
}

_parse = lru_cache(maxsize=8)(parse_result)
_last_corrected: dict[Side, tuple[Ear, Corrections, Ear]] = {}


@dataclass(frozen=True)
class StoredResult:
    text: str  # of result.json
    head: NamedPoints  # the head landmarks that the result was made from
    scan: Fingerprint  # of the scan that it was made from
    in_other_series: list[Side] = field(default_factory=list)  # ears that were analysed in another DICOM series


def key(side: str, name: str) -> str:
    return f"{parts.RESULT}{side}/{name}"


def points_of(result: Result, group: str) -> NamedPoints:
    """The result's landmarks of one group: "head", "right" or "left"."""
    ear = result.ears.get(cast(Side, group))
    return result.head_landmarks if group == "head" else (ear.automatic or ear).landmarks if ear else {}


def store(
    scan: parts.Scan,
    folder: Path,
    result: Result,
    in_other_series: Sequence[Side],
    corrections: NamedPoints | None = None,
) -> None:
    """Replaces the scan's result, and its landmarks that no one has reviewed.

    Args:
        scan: The volume node.
        folder: The result's folder.
        result: What that folder holds, with its images.
        in_other_series: The ears that were not analysed in this node's voxels.
        corrections: The reviewed head landmarks that the analysis was given, if they are known.
    """
    views.leave_result_crops(scan)
    for node in parts.of(scan, parts.RESULT).values():
        parts.remove(node)
    head = _head_landmarks(scan, result, in_other_series)
    text = (folder / SUMMARY).read_text(encoding="utf-8")
    stored = StoredResult(text, head | (corrections or {}), Fingerprint.of(scan), list(in_other_series))
    parts.write_record(parts.add(scan, RECORD, "vtkMRMLScriptedModuleNode", "result"), encode(stored))

    predictions = head | {name: result.predicted_head.get(name) for name in corrections or {}}
    landmarks.predict(scan, "head", predictions, result.head_spreads, result.predicted_head)
    for side, ear in result.ears.items():
        if ear.status != "located":
            points = {} if side in in_other_series else points_of(result, side)
            landmarks.predict(scan, side, points, ear.spreads, points)
            _take_over(scan, side, ear)
        if ear.landmarks or side in in_other_series:
            for name in IMAGES.keys() & ear.images.keys():
                node = parts.add(scan, key(side, name), "vtkMRMLScalarVolumeNode", f"{side} ear {IMAGES[name]}")
                fill(node, Volume.from_image(ear.images[name]))
    tables.add(scan, result)
    if result.landmark_sets:
        _add_own_sets(scan, result)


def _head_landmarks(scan: parts.Scan, result: Result, in_other_series: Sequence[Side]) -> NamedPoints:
    """The result's head landmarks. If it is made of several series, those that lie in this one."""
    if not in_other_series:
        return result.head_landmarks
    points, volume = dict(result.head_landmarks), world_volume(scan)
    for side, ear in result.ears.items():
        if side not in in_other_series:
            points |= ear.head_landmarks
    return {name: point if point and volume.contains(np.array(point)) else None for name, point in points.items()}


def _stored(scan: parts.Scan | None) -> StoredResult | None:
    record = parts.read_record(parts.find(scan, RECORD))
    return decode(StoredResult, record) if record else None


def current(scan: parts.Scan | None, images: bool = False) -> Result | None:
    """The scan's result with the scene's corrections; None if it is outdated."""
    if not (stored := _stored(scan)) or why_outdated(scan):
        return None
    result = _parse(stored.text)
    ears = {
        side: _corrected(scan, side, ear.automatic or ear, side in stored.in_other_series)
        for side, ear in result.ears.items()
    }
    return replace(result, ears={side: _with_images(scan, side, ear) if images else ear for side, ear in ears.items()})


def _corrected(scan: parts.Scan, side: Side, ear: Ear, is_elsewhere: bool) -> Ear:
    """Measuring again takes a second, so the last answer for each side is kept."""
    own = edits.of_ear(scan, side)
    if not (own := replace(own, landmarks={}) if is_elsewhere else own):
        return ear
    if side not in _last_corrected or _last_corrected[side][:2] != (ear, own):
        _last_corrected[side] = ear, own, replace(corrected(_with_images(scan, side, ear), own), images={})
    return _last_corrected[side][2]


def _with_images(scan: parts.Scan, side: Side, ear: Ear) -> Ear:
    nodes = {name: parts.find(scan, key(side, name)) for name in IMAGES}
    nodes |= {f"{name}.corrected.seg": edits.corrected_outline(scan, side, name) for name in OUTLINES}

    def image(name: str, volume: Volume) -> sitk.Image:
        structures = [
            each for each in Structure if each.image == name.replace(".corrected", "") and each in volume.voxels
        ]
        return to_image(volume, structures)

    return replace(ear, images={name: image(name, local_volume(node)) for name, node in nodes.items() if node})


def _take_over(scan: parts.Scan, side: Side, ear: Ear) -> None:
    """The corrections that came with the result. Those of the scene are newer, and stay."""
    saved, own = ear.corrections or Corrections(), edits.of_ear(scan, side)
    for name in saved.calipers.keys() - own.calipers.keys():
        edits.place_calipers(scan, side, name, saved.calipers[name])
    for about in saved.dismissed:
        edits.set_dismissed(scan, side, about)
    for name in saved.outlines.keys() - own.outlines.keys():
        if (image := ear.outline(name)) is not None:
            edits.correct_outline(scan, side, name, labels_of(image))
    if names := saved.landmarks.keys() - own.landmarks.keys():
        review = landmarks.read(scan, side)
        landmarks.write(scan, side, review | {n: review[n].placed(saved.landmarks[n]).confirmed() for n in names})


def sides_in_other_series(scan: parts.Scan | None) -> list[Side]:
    return stored.in_other_series if (stored := _stored(scan)) else []


def background(scan: parts.Scan, side: Side) -> parts.Scan | None:
    """The volume to draw an ear on: the scan, or the ear's crop if it is from another series."""
    return parts.find(scan, key(side, "roi")) if side in sides_in_other_series(scan) else scan


def why_outdated(scan: parts.Scan | None) -> str:
    """Empty if the scan's result is current, or if it has none."""
    if scan is None or not (stored := _stored(scan)):
        return ""
    if not scan.GetImageData() or not stored.scan.matches(Fingerprint.of(scan)):
        return "The scan has been moved or changed since it was analysed."
    head = landmarks.read(scan, "head")
    if not all(same_place(mark.position, stored.head.get(name)) for name, mark in head.items()):
        return "The head landmarks have changed since the scan was analysed."
    return ""


def flag_if_outdated(scan: parts.Scan) -> None:
    """An outdated result's parts are drawn in no view."""
    if outdated := bool(why_outdated(scan)):
        views.leave_result_crops(scan)
    for node in parts.of(scan, parts.RESULT).values():
        node.SetAttribute(parts.OUTDATED, "yes" if outdated else None)


def _add_own_sets(scan: parts.Scan, result: Result) -> None:
    """The landmarks that a user added to the models. They are locked, since the next run would undo a move."""
    node = parts.add(scan, parts.OWN_SETS, "vtkMRMLMarkupsFiducialNode", "landmark sets")
    node.CreateDefaultDisplayNodes()
    node.SetLocked(True)
    for points in result.landmark_sets.values():
        for label, point in points.items():
            if point:
                node.AddControlPoint(flip(point).tolist(), label)
