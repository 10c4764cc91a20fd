"""3D Slicer's markups files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..landmarks import NamedPoints, from_named
from ..roi.boxes import Box

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}


def write_points(path: Path, points: NamedPoints) -> None:
    control_points = [
        {"label": name, "position": point, "positionStatus": "defined"}
        if point
        else {"label": name, "positionStatus": "undefined"}
        for name, point in points.items()
    ]
    _write(path, [{"type": "Fiducial", "controlPoints": control_points}])


def write_boxes(path: Path, boxes: Mapping[str, Box]) -> None:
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


def read_points(path: Path, names: Sequence[str]) -> np.ndarray:
    """LPS positions in the order of `names`; NaN for a point that is undefined or not listed."""
    try:
        labelled = [point for markup in json.loads(path.read_bytes())["markups"] for point in _points(markup)]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a markups file. Save the points from 3D Slicer as .mrk.json.") from error

    labels = [label for label, _ in labelled]
    for label in labels:
        if label not in names:
            raise InputError(f"{path} has the unknown landmark {label!r}. Use these names: {', '.join(names)}.")
        if labels.count(label) > 1:
            raise InputError(f"{path} has {label!r} more than once. Keep one of them.")
    return from_named(names, dict(labelled))


def _points(markup: dict[str, Any]) -> list[tuple[str, Any]]:
    signs = TO_LPS[markup.get("coordinateSystem", "LPS").upper()]
    return [
        (
            point["label"].strip().lower(),
            tuple(sign * float(value) for sign, value in zip(signs, point["position"], strict=True))
            if point.get("positionStatus", "defined").lower() == "defined"
            else None,
        )
        for point in markup["controlPoints"]
    ]
