"""Finds the series in a folder, and stacks its slices where their headers place them."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from ..errors import InputError
from ..geometry import affine_of
from .images import MIN_SIDE, check_size, read_image
from .volume import Slices, Volume

SAME_PLACE = 0.02  # mm
_TAGS = (
    "PatientID PatientName Modality SeriesInstanceUID SeriesNumber Rows Columns NumberOfFrames PixelSpacing "
    "SliceThickness ImagePositionPatient ImageOrientationPatient"
)


@dataclass(frozen=True)
class _Layout:
    """What all files of one stack have in common. A scout stored in the same series differs here."""

    series_uid: str
    number: int | None
    modality: str
    size: tuple[int, int, int]  # columns, rows, frames
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]


@dataclass(frozen=True)
class _File:
    path: Path
    patient: tuple[str, str]
    layout: _Layout
    steps: np.ndarray  # (2, 3): mm from one column to the next, and from one row to the next
    position: np.ndarray
    thickness: float


def is_dicom(path: Path) -> bool:
    return _read_header(path) is not None


def read_dicom(path: Path, series: int | None = None) -> Volume:
    """`path` is a folder, searched at every depth, or one file, which stands for its series."""
    candidates = path.rglob("*") if path.is_dir() else path.parent.iterdir()
    files = [file for candidate in sorted(candidates) if (file := _read_header(candidate))]
    if named := _read_header(path):
        files = [file for file in files if file.patient == named.patient]
        if series is None:
            files = [file for file in files if file.layout.series_uid == named.layout.series_uid]
    if not files:
        raise InputError(f"{path} holds no DICOM images. Give a DICOM folder, or the image file itself.")
    if len({file.patient for file in files}) > 1:
        raise InputError(f"{path} holds scans of several patients. Give one patient's folder.")

    stack = _choose_stack(files, series)
    volume = read_image(stack[0].path) if stack[0].layout.size[2] > 1 else _stack_slices(stack)
    return replace(volume, series=stack[0].layout.number)


def _read_header(path: Path) -> _File | None:
    """None for anything but a DICOM image."""
    if not path.is_file():
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=_TAGS.split(), force=True)
            orientation = np.array(header.get("ImageOrientationPatient") or [np.nan] * 6, dtype=float)
            spacing = np.array(header.get("PixelSpacing") or [np.nan] * 2, dtype=float)
            layout = _Layout(
                str(header.SeriesInstanceUID),
                None if header.get("SeriesNumber") is None else int(header.SeriesNumber),
                str(header.get("Modality") or "CT"),
                (int(header.Columns), int(header.Rows), int(header.get("NumberOfFrames") or 1)),
                tuple(np.nan_to_num(orientation).round(2).tolist()),
                tuple(np.nan_to_num(spacing).round(3).tolist()),
            )
            return _File(
                path,
                (str(header.get("PatientID", "")), str(header.get("PatientName", ""))),
                layout,
                orientation.reshape(2, 3) * spacing[::-1, None],
                np.array(header.get("ImagePositionPatient") or [np.nan] * 3, dtype=float),
                float(header.get("SliceThickness") or 0),
            )
    except Exception:  # a stray file can fail to parse in any way
        return None


def _choose_stack(files: list[_File], series: int | None) -> list[_File]:
    """The CT stack with the thinnest slices, and among those the most."""
    by_layout = defaultdict(list)
    for file in files:
        by_layout[file.layout].append(file)
    stacks = list(by_layout.values())
    if series is not None:
        numbers = sorted({layout.number for layout in by_layout if layout.number is not None})
        if series not in numbers:
            raise InputError(f"There is no series {series}. Choose from: {', '.join(map(str, numbers))}.")
        stacks = [stack for stack in stacks if stack[0].layout.number == series]
    if not (scans := [stack for stack in stacks if stack[0].layout.modality == "CT"]):
        raise InputError(f"The scan's modality is {stacks[0][0].layout.modality!r}, not CT. Give a CT of the head.")

    def rank(stack: list[_File]) -> tuple[bool, float, int]:
        slices = len(stack) * stack[0].layout.size[2]
        return slices < MIN_SIDE, max(file.thickness for file in stack) or np.inf, -slices

    return min(scans, key=rank)


def _stack_slices(files: list[_File]) -> Volume:
    positions, steps = np.array([file.position for file in files]), files[0].steps
    if not (np.isfinite(positions).all() and np.isfinite(steps).all()):
        raise InputError("The DICOM files do not say where their slices lie. Export the original CT series.")
    normal = np.cross(*steps) / np.linalg.norm(np.cross(*steps))
    order = np.argsort(positions @ normal, kind="stable")
    order = order[np.diff(positions[order] @ normal, prepend=-np.inf) > SAME_PLACE]
    positions, heights = positions[order], positions[order] @ normal
    columns, rows, _ = files[0].layout.size
    check_size((columns, rows, len(order)))

    count = round((heights[-1] - heights[0]) / np.percentile(np.diff(heights), 25)) + 1
    if np.abs(heights - np.linspace(heights[0], heights[-1], len(heights))).max() < 5 * SAME_PLACE:
        count = len(heights)
    check_size((columns, rows, count))
    voxels = _even_slices(_read_pixels([files[index].path for index in order]), heights, count)
    # Under a gantry tilt the step between slices is not along their normal.
    step = (positions[-1] - positions[0]) / (count - 1)
    slices = Slices(normal, heights, max(file.thickness for file in files))
    return Volume(voxels, affine_of(np.column_stack([*steps, step]), positions[0]), slices)


def _read_pixels(paths: list[Path]) -> np.ndarray:
    """One file at a time, since each has its own rescale slope and may be the damaged one."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetOutputPixelType(sitk.sitkInt16)
    planes = []
    for path in paths:
        reader.SetFileName(str(path))
        try:
            planes.append(sitk.GetArrayFromImage(reader.Execute())[0])
        except RuntimeError as error:
            raise InputError(f"Cannot decode {path}: the file is damaged or cut short. Copy it again.") from error
    return np.stack(planes)


def _even_slices(voxels: np.ndarray, heights: np.ndarray, count: int) -> np.ndarray:
    sources = np.interp(np.linspace(heights[0], heights[-1], count), heights, np.arange(len(heights)))
    if count == len(heights) and np.allclose(sources, np.arange(count), atol=0.05):
        return voxels
    even = np.empty((count, *voxels.shape[1:]), dtype=voxels.dtype)
    for index, source in enumerate(sources):
        below = min(int(source), len(heights) - 2)
        even[index] = np.round(voxels[below] * (below + 1 - source) + voxels[below + 1] * (source - below))
    return even
