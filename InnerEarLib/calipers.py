"""Calipers that a user has moved. They are stored with the scan, not its result, so a new analysis keeps them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import slicer

from innerear.findings.verdict import with_calipers
from innerear.records.result import Result
from innerear.records.review import same_place

from . import parts
from .coordinates import flip, to_index, to_world

MOVED = "calipers"

Caliper = dict[str, Any]  # its `ends` in LPS, and their `indices` in the scan


def line_key(side: str, name: str) -> str:
    return f"{parts.CALIPER}{side}/{name}"


def applied(scan: parts.Scan, result: Result) -> Result:
    """The result, with the findings and verdicts that the moved calipers give."""
    ears = dict(result.ears)
    for side, ear in result.ears.items():
        for name, measurement in ear.measurements.items():
            if measurement["ends"] and (moved := _read(scan).get(line_key(side, name))):
                ears[side] = with_calipers(ears[side], name, moved["ends"])
    return replace(result, ears=ears)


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
