"""A result's scores and measurements as table nodes. The rows are whatever the result holds."""

import math
from collections.abc import Iterable

import slicer
import vtk

from innerear.catalogue.landmarks import SET_TITLES, title
from innerear.catalogue.measurements import QUANTITIES, Quantity
from innerear.export.summary import describe_measurement
from innerear.records.result import Ear, Result

from . import parts

SCORES, MEASUREMENTS = parts.RESULT + "table", parts.RESULT + "measurements"


def measurement_title(name: str) -> str:
    """A later version's result may hold a measurement that this one does not know."""
    return QUANTITIES[name].title if name in QUANTITIES else title(name)


def add(scan: parts.Scan, result: Result) -> None:
    """The measurements' table stays empty until `update_measurements`, since moved calipers change it."""
    if scored := {f"{side.capitalize()} ear": _scores(ear) for side, ear in result.ears.items() if ear.scores}:
        _add_scores(scan, scored)
    if any(ear.measurements for ear in result.ears.values()):
        parts.add(scan, MEASUREMENTS, "vtkMRMLTableNode", "measurements").SetLocked(True)


def update_measurements(scan: parts.Scan, result: Result | None) -> None:
    if not result or not (node := parts.find(scan, MEASUREMENTS)):
        return
    held = {name: each for ear in result.ears.values() for name, each in ear.measurements.items()}
    names = [name for name in QUANTITIES | held if name in held]
    columns = {"Measurement": list(map(measurement_title, names))}
    for side, ear in result.ears.items():
        columns[side.capitalize()] = [describe_measurement(ear.measurements.get(name)) for name in names]
    columns["Normal"] = [_normal_range(*held[name]["normal"]) for name in names]
    if columns != parts.read_record(node):
        with slicer.util.NodeModify(node):
            parts.write_record(node, columns)
            node.RemoveAllColumns()
            for heading, cells in columns.items():
                _add_text_column(node, heading, cells)
            node.SetUseColumnTitleAsColumnHeader(True)


def _normal_range(low: float | None, high: float | None) -> str:
    """From the result's own limits, which its findings were decided by."""
    return Quantity("", "", low=low, high=high).normal or ""


def _scores(ear: Ear) -> dict[str, float | None]:
    """A score is one number, or one for each set of landmarks."""
    rows = {"Score": ear.score, "Normal up to": ear.threshold}
    for letter, score in ear.scores.items():
        if isinstance(score, dict):
            rows |= {f"{letter}, {SET_TITLES.get(name, name)}": value for name, value in score.items()}
        else:
            rows[letter] = score
    return rows


def _add_scores(scan: parts.Scan, columns: dict[str, dict[str, float | None]]) -> None:
    node = parts.add(scan, SCORES, "vtkMRMLTableNode", "ear scores")
    rows = dict.fromkeys(row for scores in columns.values() for row in scores)
    _add_text_column(node, "Measure", rows)
    for heading, scores in columns.items():
        column = vtk.vtkDoubleArray()
        column.SetName(heading)
        for value in map(scores.get, rows):
            column.InsertNextValue(float(f"{value:.3g}") if isinstance(value, int | float) else math.nan)
        node.AddColumn(column)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)


def _add_text_column(table: parts.Node, heading: str, cells: Iterable[str]) -> None:
    column = vtk.vtkStringArray()
    column.SetName(heading)
    for cell in cells:
        column.InsertNextValue(cell)
    table.AddColumn(column)
