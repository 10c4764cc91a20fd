"""3D Slicer's markups files."""

import csv
import difflib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..catalogue.landmarks import NamedPoints, Point, from_named
from ..core.errors import InputError
from ..core.tables import read_text
from ..records.result import Box
from .name_maps import SHIPPED_MAPS, load_name_map, plain_name

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
# Older .fcsv files give the system as a number.
TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
MILLIMETRES = {"mm": 1.0, "um": 0.001}
IS_DEFINED = {"defined": True, "undefined": False, "preview": False, "missing": False}  # by position status
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label"
FCSV_STATUS, FCSV_DEFINED = 14, "2"  # Slicer writes this column, but does not name it


def write_points(path: Path, points: NamedPoints) -> None:
    """As a `.mrk.json` point list. `points` are in LPS, by label; None is saved as undefined."""
    control_points = [
        {"label": name, "position": point, "positionStatus": "defined"}
        if point
        else {"label": name, "positionStatus": "undefined"}
        for name, point in points.items()
    ]
    _write(path, [{"type": "Fiducial", "controlPoints": control_points}])


def write_boxes(path: Path, boxes: Mapping[str, Box]) -> None:
    """As a `.mrk.json` file with one ROI for each of the named `boxes`."""
    markups = [
        {
            "type": "ROI",
            "roiType": "Box",
            "name": name,
            "center": box.centre,
            "size": box.size,
            "orientation": box.orientation,
            # Without a control point at its centre, Slicer loads the box with size 0.
            "controlPoints": [{"label": name, "position": box.centre}],
        }
        for name, box in boxes.items()
    ]
    _write(path, markups)


def _write(path: Path, markups: list[dict[str, Any]]) -> None:
    markups = [{**markup, "coordinateSystem": "LPS", "coordinateUnits": "mm"} for markup in markups]
    path.write_text(json.dumps({"@schema": SCHEMA, "markups": markups}, indent=1) + "\n", encoding="utf-8")


def read_points(path: Path, names: Sequence[str], name_map: str | os.PathLike[str] | None = None) -> np.ndarray:
    """LPS positions in the order of `names`; NaN for a point that is undefined or not listed.

    Args:
        path: A `.mrk.json` or `.fcsv` file.
        names: The labels that it may have.
        name_map: Translates other labels: see `load_name_map`.
    """
    text = read_text(path)
    try:
        labelled = _fcsv_points(text) if path.suffix.lower() == ".fcsv" else _json_points(text)
    except (ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(f"{path} is not a markups file. Save the points from 3D Slicer as .mrk.json.") from error

    renamed = load_name_map(name_map) if name_map else {}
    points: NamedPoints = {}
    for label, point in labelled:
        name = renamed.get(plain_name(label), plain_name(label))
        if name is None:
            continue
        if name not in names:
            raise InputError(f"{path} has the unknown landmark {label!r}. {_advice(label, name, names)}")
        if name in points:
            raise InputError(f"{path} has {name!r} more than once. Keep one of them.")
        points[name] = point
    return from_named(names, points)


def _advice(label: str, name: str, names: Sequence[str]) -> str:
    if name != plain_name(label):
        return f"The name map calls it {name!r}, which is not one of: {', '.join(names)}."
    if close := difflib.get_close_matches(name, names, n=1, cutoff=0.8):
        return f"Is it {close[0]!r}? Rename it, or give a name map."
    return f"Give a name map, such as {' or '.join(SHIPPED_MAPS)}, or use these names: {', '.join(names)}."


def _json_points(text: str) -> list[tuple[str, Point | None]]:
    points = []
    for markup in json.loads(text)["markups"]:
        units = markup.get("coordinateUnits", "mm")  # "mm", or a coded entry such as ["mm", "UCUM", "millimeter"]
        scale = MILLIMETRES[(units if isinstance(units, str) else units[0]).lower()]
        for point in markup.get("controlPoints", []):
            is_defined = IS_DEFINED[point.get("positionStatus", "defined").strip().lower()] and "position" in point
            position = _to_lps(point["position"], markup.get("coordinateSystem", "LPS"), scale) if is_defined else None
            points.append((point["label"].strip(), position))
    return points


def _fcsv_points(text: str) -> list[tuple[str, Point | None]]:
    lines = [line for line in text.splitlines() if line.strip(" ,")]
    if not lines:
        raise ValueError("empty")
    comments = (line.lstrip('"# ').rstrip('", ').partition("=") for line in lines if line.lstrip('"').startswith("#"))
    header = {key.strip().lower(): value.strip() for key, _, value in comments}
    # Slicer 3 wrote no version, put the label first and knew only RAS.
    is_old = "markups fiducial file version" not in header
    columns = header.get("columns", "label,x,y,z" if is_old else FCSV_COLUMNS).lower().replace(" ", "").split(",")
    system = header.get("coordinatesystem", "RAS" if is_old else "LPS")
    points = []
    for cells in csv.reader(line for line in lines if not line.lstrip('"').startswith("#")):
        row = dict(zip(columns, cells, strict=False))
        position = [row[axis] for axis in "xyz"]
        is_defined = any(position) and "".join(cells[FCSV_STATUS:][:1]).strip() in ("", FCSV_DEFINED)
        points.append((row["label"].strip(), _to_lps(position, system) if is_defined else None))
    return points


def _to_lps(position: Sequence[str | float], system: str, scale: float = 1.0) -> Point | None:
    x, y, z = (sign * scale * float(value) for sign, value in zip(TO_LPS[system.upper()], position, strict=True))
    if np.isinf([x, y, z]).any():
        raise ValueError(position)
    return None if np.isnan([x, y, z]).any() else (x, y, z)
