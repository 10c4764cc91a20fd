"""A result's scores and measurements as table nodes. The rows are whatever the result holds."""

import math
from collections.abc import Iterable

import slicer
import vtk

from innerear.catalogue.landmarks import title
from innerear.catalogue.measurements import QUANTITIES, Quantity
from innerear.export.scores import Row, landmark_rows, score_rows
from innerear.export.summary import describe_measurement
from innerear.records.result import Result

from . import parts

SCORES, MEASUREMENTS = parts.RESULT + "table", parts.RESULT + "measurements"
SEARCHES = parts.RESULT + "searches"


def measurement_title(name: str) -> str:
    """A later version's result may hold a measurement that this one does not know."""
    return QUANTITIES[name].title if name in QUANTITIES else title(name)


def add(scan: parts.Scan, result: Result) -> None:
    """The measurements' table stays empty until `update_measurements`, since moved calipers change it."""
    if any(ear.scores for ear in result.ears.values()):
        _add_scores(scan, result)
    if any(ear.spreads for ear in result.ears.values()):
        _add_searches(scan, result)
    if any(ear.measurements for ear in result.ears.values()):
        _add_table(scan, MEASUREMENTS, "measurements", {})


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


def _add_scores(scan: parts.Scan, result: Result) -> None:
    """The ears' columns hold numbers, for scripts and plots."""
    ears = {side: ear for side, ear in result.ears.items() if ear.scores}
    rows = [
        Row("Score", {side: ear.score for side, ear in ears.items()}, None),
        Row("Normal up to", {side: ear.threshold for side, ear in ears.items()}, None),
        *score_rows(result),
    ]
    node = _add_table(scan, SCORES, "ear scores", {"Measure": [row.title for row in rows]})
    for side in ears:
        column = vtk.vtkDoubleArray()
        column.SetName(f"{side.capitalize()} ear")
        for value in (row.values[side] for row in rows):
            column.InsertNextValue(float(f"{value:.3g}") if isinstance(value, int | float) else math.nan)
        node.AddColumn(column)
    _add_text_column(node, "Normal ears", [row.normal_text for row in rows])
    _add_text_column(node, "Above in", [", ".join(side for side in ears if row.is_above(side)) for row in rows])


def _add_searches(scan: parts.Scan, result: Result) -> None:
    scatters, hesitations = zip(*landmark_rows(result), strict=True)
    columns = {"Landmark": [row.title for row in scatters]}
    for name, rows in {"scatter, mm": scatters, "hesitation": hesitations}.items():
        columns |= {f"{side[0].upper()} {name}": [row.text(side) for row in rows] for side in result.ears}
        columns[f"Normal {name}"] = [row.normal_text for row in rows]
    _add_table(scan, SEARCHES, "landmark searches", columns)


def _add_table(scan: parts.Scan, key: str, name: str, columns: dict[str, list[str]]) -> parts.Node:
    node = parts.add(scan, key, "vtkMRMLTableNode", name)
    for heading, cells in columns.items():
        _add_text_column(node, heading, cells)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def _add_text_column(table: parts.Node, heading: str, cells: Iterable[str]) -> None:
    column = vtk.vtkStringArray()
    column.SetName(heading)
    for cell in cells:
        column.InsertNextValue(cell)
    table.AddColumn(column)
