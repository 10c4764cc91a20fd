"""A person's calipers, dismissed findings and outlines. They are stored with the scan, so a new analysis keeps them."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import slicer

from innerear.catalogue.landmarks import Side
from innerear.records.corrections import OUTLINES, Corrections, Ends
from innerear.records.review import corrections, same_place
from innerear.scan.volume import Volume

from . import landmarks, parts
from .coordinates import fill, flip, to_index, to_world

MOVED, DISMISSED, OUTLINE = "calipers", "dismissed", "corrected/"  # keys of parts; the last is a prefix

Caliper = dict[str, Any]  # its `ends` in LPS, and their `indices` in the scan


def of_ear(scan: parts.Scan, side: Side) -> Corrections:
    """All that a person has changed in one ear, its landmarks included."""
    prefix = line_key(side, "")
    return Corrections(
        {key.removeprefix(prefix): each["ends"] for key, each in _read(scan).items() if key.startswith(prefix)},
        parts.read_record(parts.find(scan, DISMISSED)).get(side, []),
        corrections(landmarks.read(scan, side)),
        outline_digests(scan, side),
    )


def has_had_any(scan: parts.Scan, side: Side) -> bool:
    """Whether this scene has held a correction of the ear, other than of its landmarks, even if it was undone."""
    return side in parts.read_record(parts.find(scan, DISMISSED))


def _note_edit(scan: parts.Scan, side: str, dismissed: list[str] | None = None) -> None:
    node = parts.find(scan, DISMISSED) or parts.add(scan, DISMISSED, "vtkMRMLScriptedModuleNode", "dismissed findings")
    record = parts.read_record(node)
    parts.write_record(node, record | {side: record.get(side, []) if dismissed is None else dismissed})


def set_dismissed(scan: parts.Scan, side: Side, about: str, is_dismissed: bool = True) -> None:
    _note_edit(scan, side, [each for each in of_ear(scan, side).dismissed if each != about] + [about] * is_dismissed)


def corrected_outline(scan: parts.Scan, side: Side, name: str) -> parts.Node | None:
    return parts.find(scan, f"{OUTLINE}{side}/{name}")


def outline_digests(scan: parts.Scan, side: Side) -> dict[str, str]:
    nodes = {name: corrected_outline(scan, side, name) for name in OUTLINES}
    return {name: parts.read_record(node)["digest"] for name, node in nodes.items() if node}


def correct_outline(scan: parts.Scan, side: Side, name: str, labels: Volume) -> None:
    node = parts.add(scan, f"{OUTLINE}{side}/{name}", "vtkMRMLScalarVolumeNode", f"{side} ear {name}, corrected")
    parts.write_record(fill(node, labels), {"digest": f"{zlib.crc32(labels.voxels.tobytes()):08x}"})
    _note_edit(scan, side)


def line_key(side: str, name: str) -> str:
    return f"{parts.CALIPER}{side}/{name}"


def place_calipers(scan: parts.Scan, side: Side, name: str, ends: Ends) -> None:
    """`name` is a measurement's, or any other for a length of the person's own."""
    _write(scan, _read(scan) | {line_key(side, name): _with_indices(scan, np.array(ends))})


def record_edit(line: parts.Node) -> None:
    """Stores the line's ends if a user has moved one."""
    scan = line.GetNodeReference(parts.SCAN)
    if scan is None or line.GetParentTransformNode() or line.GetNumberOfDefinedControlPoints() != 2:
        return
    ends = flip(slicer.util.arrayFromMarkupsControlPoints(line))
    key, moved = parts.key_of(line), _read(scan)
    if key in moved or not all(map(same_place, map(tuple, ends), parts.read_record(line)["ends"])):
        _write(scan, moved | {key: _with_indices(scan, ends)})


def reset(scan: parts.Scan, side: str, name: str) -> None:
    """Forgets the moved ends of one measurement, and removes its line."""
    _note_edit(scan, side)
    _write(scan, {key: caliper for key, caliper in _read(scan).items() if key != line_key(side, name)})
    if line := parts.find(scan, line_key(side, name)):
        parts.remove(line)


def move_with_scan(scan: parts.Scan) -> None:
    """Puts each end back on its voxel after the scan has moved."""
    _change_each(scan, lambda caliper: caliper | {"ends": to_world(scan, caliper["indices"]).tolist()})


def update_indices(scan: parts.Scan) -> None:
    """After the scan was resampled: keeps each end's position, and recomputes its voxel indices."""
    _change_each(scan, lambda caliper: _with_indices(scan, np.array(caliper["ends"])))


def _change_each(scan: parts.Scan, change: Callable[[Caliper], Caliper]) -> None:
    if moved := _read(scan):
        _write(scan, {key: change(caliper) for key, caliper in moved.items()})


def _with_indices(scan: parts.Scan, ends: np.ndarray) -> Caliper:
    return {"ends": ends.tolist(), "indices": to_index(scan, ends).tolist()}


def _read(scan: parts.Scan) -> dict[str, Caliper]:
    return parts.read_record(parts.find(scan, MOVED))


def _write(scan: parts.Scan, moved: dict[str, Caliper]) -> None:
    node = parts.find(scan, MOVED) or parts.add(scan, MOVED, "vtkMRMLScriptedModuleNode", "moved calipers")
    parts.write_record(node, moved)
