"""Stacks DICOM frames where their headers place them."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.filereader import read_file_meta_info

from ..core.errors import DamagedError, InputError
from ..core.geometry import affine_of, unit
from .headers import DicomFrame
from .images import check_size, quiet_itk, voxels_of, with_plane
from .volume import Slices, Volume

SAME_PLACE = 0.02  # mm
OFF_LINE = 0.11  # mm; some headers round positions to a tenth


def read_stack(frames: list[DicomFrame]) -> Volume:
    steps = frames[0].steps
    if not np.isfinite([*steps, *(frame.position for frame in frames)]).all() or not np.cross(*steps).any():
        raise InputError("The DICOM files do not say where their slices lie. Export the original CT series.")
    normal = unit(np.cross(*steps))
    frames = _one_per_place(frames, normal)
    layout = frames[0].layout
    check_size((*layout.size, len(frames)))

    positions = np.array([frame.position for frame in frames])
    heights = positions @ normal
    # Under a gantry tilt the table's travel is not along the slices' normal.
    travel = (positions[-1] - positions[0]) / (heights[-1] - heights[0])
    if np.abs(positions - positions[0] - np.outer(heights - heights[0], travel)).max() > OFF_LINE:
        raise InputError("The series' slices do not lie in one straight stack. Export each stack as its own series.")
    even = _even_heights(heights)
    check_size((*layout.size, len(even)))

    voxels = _read_pixels(frames)
    if even is not heights:
        voxels = _interpolate_slices(voxels, np.interp(even, heights, np.arange(len(heights))))
    affine = affine_of(np.column_stack([*steps, travel * np.diff(even).mean()]), positions[0])
    return Volume(
        voxels, affine, Slices(normal, heights, np.array([frame.thickness for frame in frames])), layout.number
    )


def _one_per_place(frames: list[DicomFrame], normal: np.ndarray) -> list[DicomFrame]:
    """In order along the normal. Of several in one place the earliest stays, so that passes are not mixed."""
    frames = sorted(frames, key=lambda frame: frame.position @ normal)
    places = np.cumsum(np.diff([frame.position @ normal for frame in frames], prepend=-np.inf) > SAME_PLACE)
    groups = groupby(zip(places, frames, strict=True), key=lambda pair: pair[0])
    return [min((frame for _, frame in group), key=lambda frame: (frame.sequence, frame.index)) for _, group in groups]


def _even_heights(heights: np.ndarray) -> np.ndarray:
    """The heights themselves if they are even, else a grid as fine as the closer slices."""
    if np.abs(heights - np.linspace(heights[0], heights[-1], len(heights))).max() < OFF_LINE:
        return heights
    return np.linspace(heights[0], heights[-1], round(np.ptp(heights) / np.percentile(np.diff(heights), 25)) + 1)


def _read_pixels(frames: list[DicomFrame]) -> np.ndarray:
    """One file at a time, since each has its own rescale and may be the damaged one."""
    rows_by_file = defaultdict(list)
    for row, frame in enumerate(frames):
        rows_by_file[frame.path].append(row)
    voxels = np.empty((len(frames), *frames[0].layout.size[::-1]), dtype=np.int16)
    for path, rows in rows_by_file.items():
        planes, is_rescaled = _decode(path, several=len(rows) > 1)
        for row in rows:
            (first_slope, first_intercept), (slope, intercept) = frames[row].rescales.tolist()
            plane = planes[frames[row].index]
            if not is_rescaled:
                plane = plane.astype(np.float32) * slope + intercept
            elif (slope, intercept) != (first_slope, first_intercept):
                plane = (plane.astype(np.float32) - first_intercept) / first_slope * slope + intercept
            voxels = with_plane(voxels, row, plane, slope)
    return voxels


def _decode(path: Path, several: bool) -> tuple[np.ndarray, bool]:
    """A file's frames, and whether the first frame's rescale has been applied to them all, as GDCM does."""
    try:
        # GDCM has the codecs, but holds a file's pixels several times over.
        if several and not read_file_meta_info(path).TransferSyntaxUID.is_compressed:
            planes, is_rescaled = pydicom.dcmread(path).pixel_array, False
        else:
            with quiet_itk():
                planes, is_rescaled = voxels_of(sitk.ReadImage(str(path), imageIO="GDCMImageIO")), True
    except (RuntimeError, OSError, ValueError, AttributeError) as error:
        raise DamagedError(f"Cannot decode {path}: the file is damaged or cut short. Copy it again.") from error
    if planes.ndim > 3:
        raise InputError("The series holds colour pictures. Give the CT itself.")
    return planes, is_rescaled


def _interpolate_slices(voxels: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """One slice for each fractional index in `sources`."""
    slices = np.empty((len(sources), *voxels.shape[1:]), dtype=voxels.dtype)
    for index, source in enumerate(sources):
        below = min(int(source), len(voxels) - 2)
        slices[index] = voxels[below] * (below + 1 - source) + voxels[below + 1] * (source - below)
    return slices
