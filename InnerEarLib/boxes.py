"""The head's pose and the ear ROIs, as the head landmarks now stand."""

import numpy as np
import slicer

from innerear.catalogue.landmarks import SIDES, Side, located_sides
from innerear.core.geometry import affine_of
from innerear.records.result import Box
from innerear.roi.boxes import ear_boxes
from innerear.roi.pose import Pose, head_pose

from . import landmarks, parts
from .coordinates import ras_matrix

COLOURS = {"tight": (0.4, 1.0, 0.5), "small": (1.0, 0.6, 0.2)}  # and their colours
KEYS = {(side, size): f"{parts.BOX}{side}/{size}" for side in SIDES for size in COLOURS}


def pose(scan: parts.Scan | None) -> Pose | None:
    """None until one ear has its four points."""
    points = landmarks.head_points(scan)
    return head_pose(points) if located_sides(points) else None


def head_axes(scan: parts.Scan) -> np.ndarray:
    return found.axes if (found := pose(scan)) else np.eye(3)


def by_side(scan: parts.Scan | None) -> dict[Side, dict[str, Box]]:
    points = landmarks.head_points(scan)
    return {side: ear_boxes(points, head_pose(points), side) for side in located_sides(points)}


def redraw(scan: parts.Scan) -> None:
    boxes, nodes = by_side(scan), parts.of(scan)
    for (side, size), key in KEYS.items():
        if side in boxes:
            _draw(nodes.get(key) or _add_node(scan, side, size), boxes[side][size])
        elif key in nodes:
            parts.remove(nodes[key])


def _add_node(scan: parts.Scan, side: Side, size: str) -> parts.Node:
    node = parts.add(scan, KEYS[side, size], "vtkMRMLMarkupsROINode", f"{side} ear, {size} ROI")
    node.CreateDefaultDisplayNodes()
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.SetVisibility(False)
    display.SetSelectedColor(COLOURS[size])
    display.SetHandlesInteractive(False)
    display.SetFillVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetGlyphScale(0.6)
    return node


def _draw(node: parts.Node, box: Box) -> None:
    matrix = ras_matrix(affine_of(np.reshape(box.orientation, (3, 3)), box.centre))
    drawn, wanted = map(slicer.util.arrayFromVTKMatrix, (node.GetObjectToNodeMatrix(), matrix))
    if not (np.allclose(drawn, wanted) and np.allclose(node.GetSize(), box.size)):
        with slicer.util.NodeModify(node):
            node.SetCenter(wanted[:3, 3].tolist())
            node.GetObjectToNodeMatrix().DeepCopy(matrix)
            node.SetSize(box.size)
