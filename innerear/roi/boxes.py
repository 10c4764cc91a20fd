"""The regions of interest around an ear, square to the aligned head."""

import numpy as np

from ..catalogue.landmarks import Side, temporal_bone_rows
from ..core.geometry import MIRROR, affine_of, centred_grid, transform
from ..records.result import Box
from ..scan.volume import Volume
from .pose import Pose

SMALL_CUBE = 32.1  # mm
LARGE_CUBE = 80.0
CROP_SPACINGS = {"tight": 0.25, "small": SMALL_CUBE / 128, "large": 0.5}  # mm
CONTEXT_CENTRE, CONTEXT_SPACING, CONTEXT_SIZE = (-7, 10, -6), 0.7, np.array([92, 92, 66])


def ear_frame(landmarks: np.ndarray, pose: Pose, side: Side) -> np.ndarray:
    """From ear coordinates to LPS: x is medial, y posterior and z up, so a left ear reads as a right one.

    The origin is midway between the cochlea's apex and base.
    """
    apex, base, *_ = landmarks[temporal_bone_rows(side)]
    return affine_of(pose.axes @ MIRROR if side == "left" else pose.axes, (apex + base) / 2)


def ear_boxes(landmarks: np.ndarray, pose: Pose, side: Side) -> dict[str, Box]:
    """The tight, small and large box around one `side`'s ear, from the head's `landmarks` and `pose`."""
    frame = ear_frame(landmarks, pose, side)
    x, y, z = 2 * np.abs(transform(np.linalg.inv(frame), landmarks[temporal_bone_rows(side)])).max(axis=0)
    sizes = {"tight": (max(x, y), max(x, y), z), "small": (SMALL_CUBE,) * 3, "large": (LARGE_CUBE,) * 3}
    centre, orientation = tuple(frame[:3, 3].tolist()), tuple(pose.axes.ravel().tolist())
    return {name: Box(centre, tuple(np.array(size).tolist()), orientation) for name, size in sizes.items()}


def crop_box(box: Box, scan: Volume, spacing: float) -> Volume:
    """The box as an image that overlays the scan. Outside the field, it holds air."""
    counts = np.maximum(np.round(np.array(box.size) / spacing), 1).astype(int)
    frame = affine_of(np.reshape(box.orientation, (3, 3)), box.centre)
    crop = scan.resample(frame @ centred_grid(np.array(box.size) / counts, counts), tuple(counts[::-1]))
    return Volume(crop.voxels.round().astype(np.int16), crop.affine)


def context_crop(frame: np.ndarray, scan: Volume) -> Volume:
    """The temporal bone out to the sigmoid sinus, in coarse voxels, for the views of the surgeon's checklist."""
    grid = frame @ affine_of(np.eye(3), CONTEXT_CENTRE) @ centred_grid(np.full(3, CONTEXT_SPACING), CONTEXT_SIZE)
    crop = scan.thinned(CONTEXT_SPACING / 2).resample(grid, tuple(CONTEXT_SIZE[::-1]))
    return Volume(crop.voxels.round().astype(np.int16), grid).right_handed()
