"""A scan's landmarks under review: one point list for the head, and one for each ear."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import slicer

from innerear.catalogue.landmarks import HEAD, NamedPoints, Point, definition, from_named
from innerear.core.codec import decode, encode
from innerear.records.review import GROUPS, Mark, Review, from_plain, positions, same_place

from . import parts
from .coordinates import flip, to_index, to_world

type Markups = slicer.vtkMRMLMarkupsNode
CURRENT_COLOUR, OTHER_COLOUR = (1.0, 0.85, 0.1), (0.3, 0.85, 1.0)


def key(group: str) -> str:
    return parts.LANDMARKS + group


def read(scan: parts.Scan | None, group: str) -> Review:
    """The points of one group: "head", "right" or "left". If the scan has no such list, none is placed yet."""
    return _review(parts.find(scan, key(group)), group)


def head_points(scan: parts.Scan | None) -> np.ndarray:
    return from_named(HEAD, positions(read(scan, "head")))


def write(scan: parts.Scan, group: str, review: Review) -> Markups:
    """Stores and draws the points of one group. Returns their markups node."""
    node = parts.find(scan, key(group)) or _add_node(scan, group)
    _store(node, scan, review)
    _draw(node, review)
    return node


def change(scan: parts.Scan, group: str, name: str, how: Callable[[Mark], Mark]) -> None:
    """Replaces one landmark's mark with `how(mark)`."""
    review = read(scan, group)
    write(scan, group, review | {name: how(review[name])})


def predict(
    scan: parts.Scan, group: str, points: NamedPoints, spreads: Mapping[str, float], agents_points: NamedPoints
) -> None:
    """Takes one group's landmarks from a result. Reviewed points stay where they are.

    Args:
        scan: The volume node.
        group: "head", "right" or "left".
        points: The new positions of the points that are not reviewed.
        spreads: The distance between the agents' runs, in mm, where the result has it.
        agents_points: What the agents found, where the result has it. Reset moves a reviewed point there.
    """

    def updated(name: str, mark: Mark) -> Mark:
        prediction = (agents_points.get(name) or mark.prediction) if mark.reviewed else points.get(name)
        known_spread = mark.spread if same_place(prediction, mark.prediction) else None
        return mark.predicted(prediction, spreads.get(name, known_spread) if prediction else None)

    write(scan, group, {name: updated(name, mark) for name, mark in read(scan, group).items()})


def record_edits(node: Markups) -> None:
    """Records the points that someone has dragged or placed."""
    scan = node.GetNodeReference(parts.SCAN)
    if scan is None or node.GetParentTransformNode():
        return
    before = _review(node, parts.key_of(node).removeprefix(parts.LANDMARKS))
    after = dict(before)
    for row, name in enumerate(list(before)[: node.GetNumberOfControlPoints()]):
        status = node.GetNthControlPointPositionStatus(row)
        if status in (node.PositionDefined, node.PositionMissing):
            after[name] = before[name].placed(_position(node, row))
    if after != before:
        _store(node, scan, after)


def move_with_scan(scan: parts.Scan) -> None:
    """Puts each point back on its voxel after the scan has moved."""
    for group in GROUPS:
        review = read(scan, group)
        if record := parts.read_record(parts.find(scan, key(group))):
            for name, indices in record["indices"].items():
                moved = {field: _point(to_world(scan, index)) for field, index in indices.items()}
                review[name] = decode(Mark, encode(review[name]) | moved)
            write(scan, group, review)


def update_indices(scan: parts.Scan) -> None:
    """After the scan was resampled: keeps each point's position, and recomputes its voxel indices."""
    for group in GROUPS:
        if node := parts.find(scan, key(group)):
            _store(node, scan, _review(node, group))


def redraw(scan: parts.Scan) -> None:
    """Restores a point that was deleted, or that a user began to place and then left."""
    for group in GROUPS:
        if (node := parts.find(scan, key(group))) and not is_placing(node):
            record_edits(node)  # a script may have moved points before the node was observed
            _draw(node, _review(node, group))


def highlight(node: Markups, group: str, shown: Collection[str], current: str | None) -> None:
    """Shows only the named points of the list, and the `current` one in yellow."""
    with slicer.util.NodeModify(node):
        for row, name in enumerate(GROUPS[group]):
            if node.GetNthControlPointVisibility(row) != (name in shown):
                node.SetNthControlPointVisibility(row, name in shown)
            if node.GetNthControlPointSelected(row) != (name == current):
                node.SetNthControlPointSelected(row, name == current)


def start_placing(scan: parts.Scan, group: str, name: str) -> None:
    """The next click in a view sets the point."""
    stop_placing()
    node, row = write(scan, group, read(scan, group)), GROUPS[group].index(name)
    node.UnsetNthControlPointPosition(row)
    node.SetControlPointPlacementStartIndex(row)
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(node.GetClassName())
    logic.GetSelectionNode().SetActivePlaceNodeID(node.GetID())
    logic.GetInteractionNode().SwitchToSinglePlaceMode()


def stop_placing() -> None:
    if any(map(is_placing, parts.every())):
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()


def is_placing(node: parts.Node) -> bool:
    logic = slicer.app.applicationLogic()
    interaction = logic.GetInteractionNode()
    placing = interaction.GetCurrentInteractionMode() == interaction.Place
    return bool(placing and logic.GetSelectionNode().GetActivePlaceNodeID() == node.GetID())


def _review(node: Markups | None, group: str) -> Review:
    return from_plain(parts.read_record(node).get("marks", {}), group)


def _store(node: Markups, scan: parts.Scan, review: Review) -> None:
    """Also stores each point's voxel indices, so that it can follow when the scan is moved."""
    marks = encode(review)
    placed = [(name, field) for name in marks for field in ("position", "prediction") if marks[name][field]]
    found = to_index(scan, np.reshape([marks[name][field] for name, field in placed], (-1, 3)))
    indices: dict[str, dict[str, list[float]]] = {}
    for (name, field), index in zip(placed, found, strict=True):
        indices.setdefault(name, {})[field] = index.tolist()
    parts.write_record(node, {"marks": marks, "indices": indices})


def _add_node(scan: parts.Scan, group: str) -> Markups:
    title = "head landmarks" if group == "head" else f"{group} ear landmarks"
    node = parts.add(scan, key(group), "vtkMRMLMarkupsFiducialNode", title)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetVisibility(False)
    display.SetSelectedColor(CURRENT_COLOUR)
    display.SetColor(OTHER_COLOUR)
    display.SetGlyphScale(2.2)
    display.SetPointLabelsVisibility(False)  # they would cover the anatomy, and each other
    return node


def _draw(node: Markups, review: Review) -> None:
    with slicer.util.NodeModify(node):
        if [node.GetNthControlPointLabel(row) for row in range(node.GetNumberOfControlPoints())] != list(review):
            _name_points(node, list(review))
        for row, mark in enumerate(review.values()):
            if same_place(mark.position, _position(node, row)):
                continue
            if mark.position:
                node.SetNthControlPointPositionWorld(row, *flip(mark.position))
            else:
                node.UnsetNthControlPointPosition(row)


def _name_points(node: Markups, names: list[str]) -> None:
    node.SetFixedNumberOfControlPoints(False)
    node.RemoveAllControlPoints()
    for row, name in enumerate(names):
        node.AddControlPoint([0, 0, 0], name)
        node.UnsetNthControlPointPosition(row)
        node.SetNthControlPointDescription(row, definition(name))
        node.SetNthControlPointSelected(row, False)
    node.SetFixedNumberOfControlPoints(True)


def _position(node: Markups, row: int) -> Point | None:
    defined = node.GetNthControlPointPositionStatus(row) == node.PositionDefined
    return _point(flip(node.GetNthControlPointPositionWorld(row))) if defined else None


def _point(array: np.ndarray) -> Point:
    x, y, z = array.round(3).tolist()
    return x, y, z
