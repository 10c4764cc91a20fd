"""A scan's result in the scene: the text of `result.json`, its images, its landmarks and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np

from innerear.catalogue.landmarks import NamedPoints, Side
from innerear.core.atomic import atomic_write
from innerear.core.codec import decode, encode
from innerear.core.errors import InputError
from innerear.export.report import report_html
from innerear.records.result import Ear, Result
from innerear.records.review import same_place
from innerear.scan.volume import Volume
from innerear.storage.result_folder import SUMMARY, parse_result

from . import calipers, landmarks, parts, tables, views
from .coordinates import Fingerprint, fill, flip, local_volume, world_volume

RECORD = parts.RESULT + "record"
IMAGES = {"heatmap": "heatmap", "roi": "report crop", "labyrinth.seg": "labyrinth labels"}  # with their nodes' titles

_parse = lru_cache(maxsize=8)(parse_result)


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
    return result.head_landmarks if group == "head" else ear.landmarks if ear else {}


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
            points = {} if side in in_other_series else ear.landmarks
            landmarks.predict(scan, side, points, ear.spreads, points)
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


def current(scan: parts.Scan | None) -> Result | None:
    """The scan's result, without images and with any moved calipers; None if it is outdated."""
    stored = _stored(scan)
    return calipers.applied(scan, _parse(stored.text)) if stored and not why_outdated(scan) else None


def sides_in_other_series(scan: parts.Scan | None) -> list[Side]:
    return stored.in_other_series if (stored := _stored(scan)) else []


def background(scan: parts.Scan, side: Side) -> parts.Scan | None:
    """The volume to draw an ear on: the scan, or the ear's crop if it is from another series."""
    return parts.find(scan, key(side, "roi")) if side in sides_in_other_series(scan) else scan


def save_report(scan: parts.Scan, path: Path, label: str | None = None) -> None:
    """Writes the `scan`'s current result to `path` as HTML, headed by `label` or else by its own."""
    if not (result := current(scan)):
        raise InputError(f"{scan.GetName()} has no current result. Analyse it first.")

    def with_images(side: Side, ear: Ear) -> Ear:
        nodes = {name: parts.find(scan, key(side, name)) for name in IMAGES}
        return replace(ear, images={name: local_volume(node).to_image() for name, node in nodes.items() if node})

    ears = {side: with_images(side, ear) for side, ear in result.ears.items()}
    page = report_html(replace(result, ears=ears, label=label or result.label))
    try:
        with atomic_write(path.parent, [path.name]) as draft:
            (draft / path.name).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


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
