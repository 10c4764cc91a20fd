"""Brings a scan's parts up to date after anything in the scene has changed."""

from innerear.core.codec import decode, encode

from . import boxes, edits, landmarks, parts, results, tables
from .coordinates import Fingerprint

LAST_FINGERPRINT = "anchor"  # the key of the part that holds the scan's fingerprint from the last update


def update_parts(scan: parts.Scan) -> None:
    if scan.GetImageData() is None:
        return
    now = Fingerprint.of(scan)
    last = parts.find(scan, LAST_FINGERPRINT) or parts.add(
        scan, LAST_FINGERPRINT, "vtkMRMLScriptedModuleNode", "InnerEar"
    )
    before = decode(Fingerprint, stored) if (stored := parts.read_record(last)) else now
    if before.voxels != now.voxels:
        if not before.warped or now.warped:
            # The node may hold another patient now, so its parts are never drawn again.
            return _detach(scan, "")
        # A non-linear transform was hardened: the voxels are new, but the anatomy has not moved.
        landmarks.update_indices(scan)
        edits.update_indices(scan)
        before = now
    for key, node in parts.of(scan).items():
        # Parts follow their scan by themselves, so under its transform they would move twice.
        if not key.startswith(parts.CROP) and node.GetNodeReference("transform"):
            node.SetAndObserveTransformNodeID(None)
    if not before.matches(now):
        _detach(scan, parts.CROP)
        _detach(scan, edits.OUTLINE)
        landmarks.move_with_scan(scan)
        edits.move_with_scan(scan)
    parts.write_record(last, encode(now))
    landmarks.redraw(scan)
    boxes.redraw(scan)
    results.flag_if_outdated(scan)
    tables.update_measurements(scan, results.current(scan))


def _detach(scan: parts.Scan, prefix: str) -> None:
    for node in parts.of(scan, prefix).values():
        node.SetNodeReferenceID(parts.SCAN, None)
