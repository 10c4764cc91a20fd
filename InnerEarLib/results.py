"""A scan's result in the scene: `result.json` itself, its images and two tables."""

import math
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import slicer
import vtk

from innerear.catalogue.definitions import SET_TITLES
from innerear.catalogue.landmarks import NamedPoints, Side
from innerear.catalogue.measurements import QUANTITIES
from innerear.core.errors import InputError
from innerear.export.report import report_html
from innerear.export.summary import describe_measurement
from innerear.records.result import Ear, Result
from innerear.records.review import same_place
from innerear.scan.volume import Volume
from innerear.storage.result_folder import SUMMARY, load_result

from . import calipers, landmarks, parts
from .coordinates import Fingerprint, fill, flip, local_volume

RECORD, TABLE = parts.RESULT + "record", parts.RESULT + "table"
MEASUREMENTS = parts.RESULT + "measurements"
IMAGES = {"heatmap": "heatmap", "roi": "report crop", "labyrinth.seg": "labyrinth labels"}


def key(side: str, name: str) -> str:
    return f"{parts.RESULT}{side}/{name}"


def store(scan: parts.Scan, folder: Path, head: NamedPoints) -> Result:
    """Replaces the scan's result with the folder's, which was made from these head landmarks."""
    result = load_result(folder)
    for node in parts.of(scan, parts.RESULT).values():
        parts.remove(node)
    text = (folder / SUMMARY).read_text(encoding="utf-8")
    record = {"text": text, "head": head, "scan": vars(Fingerprint.of(scan))}
    parts.write_record(parts.add(scan, RECORD, "vtkMRMLScriptedModuleNode", "result"), record)
    scored = {side: ear for side, ear in result.ears.items() if ear.status == "scored"}
    for side, ear in scored.items():
        for name in IMAGES.keys() & ear.images.keys():
            node = parts.add(scan, key(side, name), "vtkMRMLScalarVolumeNode", f"{side} ear {IMAGES[name]}")
            fill(node, Volume.from_image(ear.images[name]))
    if scored:
        _add_table(scan, {f"{side.capitalize()} ear": _scores(ear) for side, ear in scored.items()})
        parts.add(scan, MEASUREMENTS, "vtkMRMLTableNode", "measurements").SetLocked(True)
    if result.landmark_sets:
        _add_own_sets(scan, result)
    return result


def current(scan: parts.Scan | None) -> Result | None:
    """The scan's result, without images and with any moved calipers, unless it is outdated."""
    record = parts.read_record(parts.find(scan, RECORD))
    return calipers.applied(scan, _parse(record["text"])) if record and not why_outdated(scan) else None


def update_measurements(scan: parts.Scan) -> None:
    node, result = parts.find(scan, MEASUREMENTS), current(scan)
    if not node or not result:
        return
    columns = {"Measurement": [quantity.title for quantity in QUANTITIES.values()]}
    for side, ear in result.ears.items():
        columns[side.capitalize()] = [describe_measurement(ear.measurements.get(name)) for name in QUANTITIES]
    columns["Normal"] = [quantity.normal or "" for quantity in QUANTITIES.values()]
    if columns != parts.read_record(node):
        with slicer.util.NodeModify(node):
            parts.write_record(node, columns)
            node.RemoveAllColumns()
            for title, cells in columns.items():
                _add_text_column(node, title, cells)
            node.SetUseColumnTitleAsColumnHeader(True)


def save_report(scan: parts.Scan, path: Path, label: str | None = None) -> None:
    if not (result := current(scan)):
        raise InputError(f"{scan.GetName()} has no current result. Analyse it first.")

    def with_images(side: Side, ear: Ear) -> Ear:
        nodes = {name: parts.find(scan, key(side, name)) for name in IMAGES}
        return replace(ear, images={name: local_volume(node).to_image() for name, node in nodes.items() if node})

    ears = {side: with_images(side, ear) for side, ear in result.ears.items()}
    page = report_html(replace(result, ears=ears, label=label or result.label))
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def why_outdated(scan: parts.Scan | None) -> str:
    if scan is None or not (record := parts.read_record(parts.find(scan, RECORD))):
        return ""
    if not scan.GetImageData() or not Fingerprint(**record["scan"]).matches(Fingerprint.of(scan)):
        return "The scan has been moved or changed since it was analysed."
    head = landmarks.read(scan, "head")
    if not all(same_place(mark.position, record["head"].get(name)) for name, mark in head.items()):
        return "The head landmarks have changed since the scan was analysed."
    return ""


def flag_if_outdated(scan: parts.Scan) -> None:
    outdated = bool(why_outdated(scan))
    for node in parts.of(scan, parts.RESULT).values():
        node.SetAttribute(parts.OUTDATED, "yes" if outdated else None)


@lru_cache(maxsize=8)
def _parse(text: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, SUMMARY).write_text(text, encoding="utf-8")
        return load_result(folder)


def _scores(ear: Ear) -> dict[str, float | None]:
    return {
        "Score": ear.score,
        "Normal up to": ear.threshold,
        **{
            f"{letter}, {SET_TITLES.get(name, name)}": value
            for letter in "DUC"
            for name, value in ear.scores[letter].items()
        },
        "A": ear.scores["A"],
    }


def _add_own_sets(scan: parts.Scan, result: Result) -> None:
    """Locked, since the next run would replace a point that someone had moved."""
    node = parts.add(scan, parts.OWN_SETS, "vtkMRMLMarkupsFiducialNode", "landmark sets")
    node.CreateDefaultDisplayNodes()
    node.SetLocked(True)
    for points in result.landmark_sets.values():
        for label, point in points.items():
            if point:
                node.AddControlPoint(flip(point).tolist(), label)


def _add_table(scan: parts.Scan, columns: dict[str, dict[str, float | None]]) -> None:
    node = parts.add(scan, TABLE, "vtkMRMLTableNode", "ear scores")
    _add_text_column(node, "Measure", next(iter(columns.values())))
    for title, scores in columns.items():
        column = vtk.vtkDoubleArray()
        column.SetName(title)
        for value in scores.values():
            column.InsertNextValue(math.nan if value is None else float(f"{value:.3g}"))
        node.AddColumn(column)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)


def _add_text_column(table: parts.Node, title: str, cells: Iterable[str]) -> None:
    column = vtk.vtkStringArray()
    column.SetName(title)
    for cell in cells:
        column.InsertNextValue(cell)
    table.AddColumn(column)
