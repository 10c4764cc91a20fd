"""The nodes that InnerEar adds for a scan. Each refers to its scan, and is drawn only in views of that scan.

They hold all of InnerEar's state, so a saved scene keeps it.
"""

import json
from collections.abc import Collection
from typing import Any, TypeAlias

import slicer

Node: TypeAlias = slicer.vtkMRMLNode
Scan: TypeAlias = slicer.vtkMRMLScalarVolumeNode

SCAN, KEY, OUTDATED = "InnerEarScan", "InnerEar.Part", "InnerEar.Outdated"
RECORD, ONLY_3D = "InnerEar.Record", "InnerEar.Only3D"
LANDMARKS, BOX, RESULT = "landmarks/", "box/", "result/"  # how keys start
CALIPER = RESULT + "caliper/"
OWN_SETS = RESULT + "landmark sets"  # both panels show it
CROP = "crop/"  # a crop stands for its scan in a view, and outlives it


def key_of(node: Node) -> str:
    return node.GetAttribute(KEY) or ""


def owner(node: Node | None) -> Scan | None:
    """The scan that a node belongs to. Any other node, and a crop that has lost its scan, stands for itself."""
    if node is None or not key_of(node):
        return node
    return node.GetNodeReference(SCAN) or (node if key_of(node).startswith(CROP) else None)


def every() -> list[Node]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLNode") if key_of(node)]


def of(scan: Scan | None, prefix: str = "") -> dict[str, Node]:
    nodes = [node for node in every() if scan and node.GetNodeReference(SCAN) is scan]
    # Reversed, so that the original wins over a copy that a user has made.
    return {key_of(node): node for node in reversed(nodes) if key_of(node).startswith(prefix)}


def find(scan: Scan | None, key: str) -> Node | None:
    return of(scan, key).get(key)


def add(scan: Scan, key: str, node_class: str, title: str) -> Node:
    """Replaces the part that has the key."""
    if old := find(scan, key):
        remove(old)
    node = slicer.mrmlScene.AddNewNodeByClass(node_class, f"{scan.GetName()}: {title}")
    node.SetAttribute(KEY, key)
    node.SetNodeReferenceID(SCAN, scan.GetID())
    return node


def remove(node: Node) -> None:
    """Takes its display and storage nodes with it."""
    for each in (node, node.GetNodeReference("display"), node.GetNodeReference("storage")):
        if each and slicer.mrmlScene.IsNodePresent(each):
            slicer.mrmlScene.RemoveNode(each)


def remove_scan(scan: Scan) -> None:
    for node in (*of(scan).values(), scan):
        remove(node)


def read_record(node: Node | None, attribute: str = RECORD) -> dict[str, Any]:
    return json.loads((node and node.GetAttribute(attribute)) or "{}")


def write_record(node: Node, record: dict[str, Any], attribute: str = RECORD) -> None:
    node.SetAttribute(attribute, json.dumps(record))


def slice_layers() -> list[slicer.vtkMRMLSliceCompositeNode]:
    """The red view's first."""
    layers = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    return sorted(layers, key=lambda layer: layer.GetLayoutName() != "Red")


def scan_in(layer: slicer.vtkMRMLSliceCompositeNode) -> Scan | None:
    return owner(slicer.mrmlScene.GetNodeByID(layer.GetBackgroundVolumeID() or ""))


def heatmap_in(layer: slicer.vtkMRMLSliceCompositeNode) -> Scan | None:
    overlay = slicer.mrmlScene.GetNodeByID(layer.GetForegroundVolumeID() or "")
    return overlay if overlay and key_of(overlay).startswith(RESULT) else None


def current_scan() -> Scan | None:
    """The panels follow the views, so that the two never tell of different patients."""
    return next((scan for layer in slice_layers() if (scan := scan_in(layer))), None)


def show_only(scan: Scan, keys: Collection[str]) -> None:
    for key, node in of(scan).items():
        if _is_drawn(node):
            node.SetDisplayVisibility(key in keys or key == OWN_SETS)
    confine()


def confine() -> None:
    """Takes each part out of the views that show another scan, and out of all if it is outdated."""
    layers = slice_layers()
    for layer in layers:
        if (heatmap := heatmap_in(layer)) and not _fits(heatmap, layer):
            layer.SetForegroundVolumeID(None)

    views = {view.GetLayoutName(): view for view in slicer.util.getNodesByClass("vtkMRMLSliceNode")}
    filled = [layer for layer in layers if scan_in(layer) and layer.GetLayoutName() in views]
    on_screen = [layer for layer in filled if views[layer.GetLayoutName()].IsMappedInLayout()] or filled
    spaces = [view.GetID() for view in slicer.util.getNodesByClass("vtkMRMLViewNode")]
    for node in filter(_is_drawn, every()):
        slices = [views[layer.GetLayoutName()].GetID() for layer in filled if _fits(node, layer)]
        display = node.GetDisplayNode()
        if list(map(display.GetNthViewNodeID, range(display.GetNumberOfViewNodeIDs()))) != slices + spaces:
            display.SetViewNodeIDs(slices + spaces)
        display.SetVisibility2D(bool(slices) and not node.GetAttribute(ONLY_3D))
        display.SetVisibility3D(bool(slices) and all(_fits(node, layer) for layer in on_screen))


def _fits(node: Node, layer: slicer.vtkMRMLSliceCompositeNode) -> bool:
    scan = owner(node)
    return scan is not None and scan is scan_in(layer) and not node.GetAttribute(OUTDATED)


def _is_drawn(node: Node) -> bool:
    return bool(node.IsA("vtkMRMLDisplayableNode") and not node.IsA("vtkMRMLVolumeNode") and node.GetDisplayNode())
