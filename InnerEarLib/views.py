"""Points the slice views and the 3D view at a scan."""

import numpy as np
import slicer
from numpy.typing import ArrayLike

from innerear.core.geometry import affine_of

from . import parts
from .coordinates import FLIP, flip, world_volume

BONE_WINDOW = (4000, 700)  # width and level, HU
PLANES = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal"}


def show_scan(scan: parts.Scan) -> None:
    """The whole scan, in the scanner's planes."""
    set_background(scan)
    if scan.GetImageData():
        corners = world_volume(scan).corners()
        look_at(corners.mean(axis=0), np.eye(3), np.ptp(corners, axis=0).max())


def set_background(scan: parts.Scan) -> None:
    """An overlay from before could be another patient's, so it goes."""
    for layer in parts.slice_layers():
        if layer.GetBackgroundVolumeID() != scan.GetID():
            layer.SetForegroundVolumeID(None)
            layer.SetBackgroundVolumeID(scan.GetID())


def set_overlay(scan: parts.Scan, heatmap: parts.Scan | None, opacity: float = 1.0) -> None:
    """In the views of this scan. Without a heatmap, a foreground that the user has chosen stays."""
    for layer in (layer for layer in parts.slice_layers() if parts.scan_in(layer) is scan):
        if heatmap:
            layer.SetForegroundVolumeID(heatmap.GetID())
            layer.SetForegroundOpacity(opacity)
        elif parts.heatmap_in(layer):
            layer.SetForegroundVolumeID(None)


def use_bone_window(volume: parts.Scan) -> None:
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevel(*BONE_WINDOW)


def look_at(
    centre: ArrayLike, axes: np.ndarray, span: float, eye: ArrayLike = (0, -1, 0.5), through: ArrayLike | None = None
) -> None:
    """Centres all views, `span` mm across, on planes square to the head's `axes`.

    The planes pass `through` a point, by default the centre. The 3D view looks from the direction `eye`.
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
