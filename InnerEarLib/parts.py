"""A "part" is a node that InnerEar adds for a scan: a point list, box, heatmap, table and so on.

Each has a key, refers to its scan, and is drawn only in views of that scan. The parts hold all of InnerEar's state, so
a saved scene keeps it.
"""

import json
from collections.abc import Collection
from typing import Any

import slicer

type Node = slicer.vtkMRMLNode
type Scan = slicer.vtkMRMLScalarVolumeNode

SCAN, KEY, OUTDATED = "InnerEarScan", "InnerEar.Part", "InnerEar.Outdated"
CROPS_ONLY = "InnerEar.Excerpt"  # marks a volume that was pieced together from a result's crops
BACKGROUND = "InnerEarBackground"  # refers to the only volume that a part may be drawn on, if that is not its scan
RECORD, ONLY_3D = "InnerEar.Record", "InnerEar.Only3D"
LANDMARKS, BOX, RESULT = "landmarks/", "box/", "result/"  # key prefixes
CALIPER = RESULT + "caliper/"
OWN_SETS = RESULT + "landmark sets"  # the landmarks that a user added to the models; both panels show them
CROP = "crop/"  # a view of a crop counts as a view of its scan; the crop stays usable if the scan is deleted


def key_of(node: Node) -> str:
    return node.GetAttribute(KEY) or ""


def owner(node: Node | None) -> Scan | None:
    """The scan that a node belongs to. Any other node, and a crop that has lost its scan, stands for itself."""
    if node is None or not key_of(node):
        return node
    return node.GetNodeReference(SCAN) or (node if key_of(node).startswith(CROP) else None)


def every() -> list[Node]:
    """The parts of all scans."""
    return [node for node in slicer.util.getNodesByClass("vtkMRMLNode") if key_of(node)]


def of(scan: Scan | None, prefix: str = "") -> dict[str, Node]:
    """The scan's parts by key, or those whose key starts with `prefix`."""
    nodes = [node for node in every() if scan and node.GetNodeReference(SCAN) is scan]
    # Reversed, so that the original wins over a copy that a user has made.
    return {key_of(node): node for node in reversed(nodes) if key_of(node).startswith(prefix)}


def find(scan: Scan | None, key: str) -> Node | None:
    return of(scan, key).get(key)


def add(scan: Scan, key: str, node_class: str, title: str) -> Node:
    """Adds a part of that MRML class, named after the scan and `title`. It replaces any part with the same key."""
    if old := find(scan, key):
        remove(old)
    node = slicer.mrmlScene.AddNewNodeByClass(node_class, f"{scan.GetName()}: {title}")
    node.SetAttribute(KEY, key)
    node.SetNodeReferenceID(SCAN, scan.GetID())
    return node


def remove(node: Node) -> None:
    """Removes the node with its display and storage nodes."""
    for each in (node, node.GetNodeReference("display"), node.GetNodeReference("storage")):
        if each and slicer.mrmlScene.IsNodePresent(each):
            slicer.mrmlScene.RemoveNode(each)


def remove_scan(scan: Scan) -> None:
    for node in (*of(scan).values(), scan):
        remove(node)


def read_record(node: Node | None, attribute: str = RECORD) -> dict[str, Any]:
    """The JSON object in one of the node's attributes; empty if there is none."""
    return json.loads((node and node.GetAttribute(attribute)) or "{}")


def write_record(node: Node, record: dict[str, Any], attribute: str = RECORD) -> None:
    node.SetAttribute(attribute, json.dumps(record))


def slice_layers() -> list[slicer.vtkMRMLSliceCompositeNode]:
    """Each slice view's composite node, which says what volumes it shows. The red view's comes first."""
    layers = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    return sorted(layers, key=lambda layer: layer.GetLayoutName() != "Red")


def scan_in(layer: slicer.vtkMRMLSliceCompositeNode) -> Scan | None:
    return owner(slicer.mrmlScene.GetNodeByID(layer.GetBackgroundVolumeID() or ""))


def heatmap_in(layer: slicer.vtkMRMLSliceCompositeNode) -> Scan | None:
    overlay = slicer.mrmlScene.GetNodeByID(layer.GetForegroundVolumeID() or "")
    return overlay if overlay and key_of(overlay).startswith(RESULT) else None


def current_scan() -> Scan | None:
    """The scan in the red view. The panels show this one, so panel and views never show different patients."""
    return next((scan for layer in slice_layers() if (scan := scan_in(layer))), None)


def show_only(scan: Scan, keys: Collection[str]) -> None:
    """Shows the scan's parts that have these keys, and hides its others."""
    for key, node in of(scan).items():
        if _is_drawn(node):
            node.SetDisplayVisibility(key in keys or key == OWN_SETS)
    restrict_to_own_views()


def restrict_to_own_views() -> None:
    """Takes each part out of the views that show another scan, and out of all if it is outdated."""
    layers = slice_layers()
    for layer in layers:
        if (heatmap := heatmap_in(layer)) and not _belongs_in(heatmap, layer):
            layer.SetForegroundVolumeID(None)

    views = {view.GetLayoutName(): view for view in slicer.util.getNodesByClass("vtkMRMLSliceNode")}
    filled = [layer for layer in layers if scan_in(layer) and layer.GetLayoutName() in views]
    on_screen = [layer for layer in filled if views[layer.GetLayoutName()].IsMappedInLayout()] or filled
    spaces = [view.GetID() for view in slicer.util.getNodesByClass("vtkMRMLViewNode")]
    for node in filter(_is_drawn, every()):
        slices = [views[layer.GetLayoutName()].GetID() for layer in filled if _belongs_in(node, layer)]
        display = node.GetDisplayNode()
        if list(map(display.GetNthViewNodeID, range(display.GetNumberOfViewNodeIDs()))) != slices + spaces:
            display.SetViewNodeIDs(slices + spaces)
        display.SetVisibility2D(bool(slices) and not node.GetAttribute(ONLY_3D))
        display.SetVisibility3D(bool(slices) and all(_belongs_in(node, layer) for layer in on_screen))


def _belongs_in(node: Node, layer: slicer.vtkMRMLSliceCompositeNode) -> bool:
    scan, background = owner(node), node.GetNodeReference(BACKGROUND)
    if background and background.GetID() != layer.GetBackgroundVolumeID():
        return False
    return scan is not None and scan is scan_in(layer) and not node.GetAttribute(OUTDATED)


def _is_drawn(node: Node) -> bool:
    return bool(node.IsA("vtkMRMLDisplayableNode") and not node.IsA("vtkMRMLVolumeNode") and node.GetDisplayNode())
