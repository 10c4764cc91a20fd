"""Points the slice views and the 3D view at a scan."""

import numpy as np
import slicer
from numpy.typing import ArrayLike

from innerear.catalogue.landmarks import located_sides
from innerear.core.geometry import affine_of
from innerear.scan.intensity import STATED, GreyScale, measured_scale, rough_scale

from . import landmarks, parts
from .coordinates import FLIP, Fingerprint, flip, world_volume

BONE_WINDOW = (4000, 700)  # width and level, HU
PLANES = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal"}

# Working out a scale at every click would make the views lag.
_grey_scales: dict[tuple[str, bool], GreyScale] = {}


def show_scan(scan: parts.Scan) -> None:
    """The whole scan, in the scanner's planes."""
    set_background(scan)
    if scan.GetImageData():
        corners = world_volume(scan).corners()
        look_at(corners.mean(axis=0), np.eye(3), np.ptp(corners, axis=0).max())


def set_background(scan: parts.Scan) -> None:
    """Also removes the foreground, which could be another patient's."""
    for layer in parts.slice_layers():
        if layer.GetBackgroundVolumeID() != scan.GetID():
            layer.SetForegroundVolumeID(None)
            layer.SetBackgroundVolumeID(scan.GetID())


def leave_result_crops(scan: parts.Scan) -> None:
    """Puts the scan back into the views that show the crop of an ear from another series."""
    crops = {node.GetID() for node in parts.of(scan, parts.RESULT).values()}
    if any(layer.GetBackgroundVolumeID() in crops for layer in parts.slice_layers()):
        show_scan(scan)


def set_overlay(scan: parts.Scan, heatmap: parts.Scan | None, opacity: float = 1.0) -> None:
    """In the views of this scan. Without a heatmap, a foreground that the user has chosen stays."""
    for layer in (layer for layer in parts.slice_layers() if parts.scan_in(layer) is scan):
        if heatmap:
            layer.SetForegroundVolumeID(heatmap.GetID())
            layer.SetForegroundOpacity(opacity)
        elif parts.heatmap_in(layer):
            layer.SetForegroundVolumeID(None)


def use_bone_window(volume: parts.Scan) -> None:
    """The node keeps its stored grey values, so the window is converted to their scale."""
    scale, (width, level) = _grey_scale(volume), BONE_WINDOW
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevel(width / scale.gain, (level - scale.offset) / scale.gain)


def _grey_scale(volume: parts.Scan) -> GreyScale:
    if parts.key_of(volume) or volume.GetAttribute(parts.CROPS_ONLY):
        return STATED  # crops are in HU
    head, world = landmarks.head_points(volume), world_volume(volume)
    has_ear = bool(located_sides(head))
    if (key := (Fingerprint.of(volume).voxels, has_ear)) not in _grey_scales:
        _grey_scales[key] = measured_scale(world, head) if has_ear else rough_scale(world)
    return _grey_scales[key]


def look_at(
    centre: ArrayLike, axes: np.ndarray, span: float, eye: ArrayLike = (0, -1, 0.5), through: ArrayLike | None = None
) -> None:
    """Centres all views on a point, with the slices aligned to the head.

    Args:
        centre: The point, in LPS.
        axes: The head's axes, as columns.
        span: Millimetres across each view.
        eye: The direction, in the head's axes, from which the 3D view looks.
        through: A point that the slices pass through, if not the centre.
    """
    aside = np.zeros(3) if through is None else flip(through) - flip(centre)
    target, turn = flip(centre), FLIP[:3, :3] @ axes @ FLIP[:3, :3]
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        with slicer.util.NodeModify(view):
            placement = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
            if plane := PLANES.get(view.GetLayoutName()):
                # The preset says on which side of the screen this user wants the patient's right.
                placement[:3, :3] = turn @ slicer.util.arrayFromVTKMatrix(view.GetSliceOrientationPreset(plane))
            placement[:3, 3] = target + placement[:3, 2] * (aside @ placement[:3, 2])
            slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), placement)
            width, height, _ = view.GetDimensions()
            scale = span / min(width, height)
            view.SetXYZOrigin(0, 0, 0)
            view.SetFieldOfView(width * scale, height * scale, view.GetFieldOfView()[2])
            view.UpdateMatrices()

    direction = flip(axes @ np.asarray(eye)) / np.linalg.norm(eye)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        distance = 0.45 * span / np.tan(np.radians(camera.GetViewAngle() / 2))
        camera.SetFocalPoint(target.tolist())
        camera.SetPosition((target + distance * direction).tolist())
        camera.SetViewUp(turn[:, 2].tolist())
        camera.SetParallelScale(0.45 * span)
        camera.ResetClippingRange()


def show_plane(centre: ArrayLike, right: ArrayLike, up: ArrayLike) -> None:
    """Turns the red view to a plane, given in LPS, and moves the others through its centre."""
    target, across, upwards = flip(centre), flip(right), flip(up)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        if view.GetLayoutName() == "Red":
            placement = affine_of(np.column_stack([across, upwards, np.cross(across, upwards)]), target)
            slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), placement)
            view.UpdateMatrices()
        else:
            view.JumpSliceByCentering(*target)


def red_view() -> tuple[np.ndarray, np.ndarray]:
    """The middle of the red view, and its direction to the right, in LPS."""
    view = next(each for each in slicer.util.getNodesByClass("vtkMRMLSliceNode") if each.GetLayoutName() == "Red")
    to_ras, (width, height, _) = slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()), view.GetDimensions()
    return flip((to_ras @ (width / 2, height / 2, 0, 1))[:3]), flip(to_ras[:3, 0] / np.linalg.norm(to_ras[:3, 0]))
