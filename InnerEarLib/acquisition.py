"""What DICOM says about a loaded volume but its voxels do not: the modality, and the slices' thickness."""

from pathlib import Path

import numpy as np
import slicer

from innerear.core.errors import InputError
from innerear.core.geometry import transform, unit
from innerear.scan import check_modality
from innerear.scan.headers import DicomFrame, read_frames
from innerear.scan.volume import Slices, Volume

from . import parts
from .coordinates import is_warped, local_volume, to_world, world_volume

# A saved scene holds the volume as NRRD, without DICOM tags, so the thicknesses are kept in this node attribute.
ATTRIBUTE = "InnerEar.Acquisition"
MAX_SLICE_OFFSET = 0.25  # mm between where a slice was taken and where Slicer shows it


def remember(node: parts.Scan, slices: Slices | None) -> None:
    """Stores on the node how thick each of its planes was acquired, which resampling would hide."""
    if slices:
        centres = transform(local_volume(node).affine, _plane_centres(local_volume(node)))
        thicknesses = [round(slices.coarsest_near(centre, 0), 4) for centre in centres]
        parts.write_record(node, {"thicknesses": thicknesses}, ATTRIBUTE)


def acquired_slices(node: parts.Scan) -> Slices:
    """The node's slices in the world. Refuses a volume that is known not to be a CT."""
    if frames := _frames(node):
        check_modality(frames[0].layout.modality)
        parts.write_record(node, {"thicknesses": _thicknesses(node, frames)}, ATTRIBUTE)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    # The files know better: a cone-beam volume's modality is DX or XA.
    if not frames and (item := hierarchy.GetItemByDataNode(node)):
        check_modality(hierarchy.GetItemAttribute(item, "DICOM.Modality"))

    world = world_volume(node)
    normal = unit(np.linalg.inv(world.affine)[2, :3])
    heights = to_world(node, _plane_centres(world)) @ normal
    known = parts.read_record(node, ATTRIBUTE).get("thicknesses", [0.0])
    # Once a volume is cropped or resampled, any of its planes may come from the thickest slice.
    return Slices(normal, heights, np.array(known if len(known) == len(heights) else [max(known)] * len(heights)))


def _plane_centres(volume: Volume) -> np.ndarray:
    return np.array([(*(volume.size[:2] - 1) / 2, k) for k in range(volume.size[2])])


def _frames(node: parts.Scan) -> list[DicomFrame]:
    """From the DICOM module's database, or from the files that were dropped on Slicer."""
    database = getattr(slicer, "dicomDatabase", None)
    uids = (node.GetAttribute("DICOM.instanceUIDs") or "").split() if database else []
    files = [database.fileForInstance(uid) for uid in uids if database]
    if not any(files) and (storage := node.GetStorageNode()):
        files = [storage.GetFileName(), *map(storage.GetNthFileName, range(storage.GetNumberOfFileNames()))]
    return [frame for path in {Path(file) for file in files if file} for frame in read_frames(path)]


def _thicknesses(node: parts.Scan, frames: list[DicomFrame]) -> list[float]:
    """For each slice, in the node's order: the largest of its thickness and the gaps to its neighbours."""
    normal = unit(np.cross(*frames[0].steps))
    normal *= np.sign(normal @ local_volume(node).affine[:3, 2]) or 1
    heights, thicknesses = np.array(sorted((frame.position @ normal, frame.thickness) for frame in frames)).T
    uneven = np.abs(heights - np.linspace(heights[0], heights[-1], len(heights))).max() > MAX_SLICE_OFFSET
    if uneven and not is_warped(node) and len(frames) == local_volume(node).size[2]:
        raise InputError(
            f"The slices of {node.GetName()} are unevenly spaced, but are shown as if they were even. "
            "Load the series with Open DICOM folder."
        )
    gaps = np.pad(np.nan_to_num(np.diff(heights)), 1)
    return np.max([thicknesses, gaps[1:], gaps[:-1]], axis=0).round(4).tolist()
