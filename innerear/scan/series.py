"""Finds the CT series among DICOM files, and ranks them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from . import check_modality
from .headers import DicomFrame, read_frames
from .images import MIN_SIDE
from .quality import too_coarse

SOFT_KERNEL_BLUR = 1.5  # a soft-tissue kernel shows about as much as voxels this many times larger


def files_under(folder: Path) -> Iterator[Path]:
    """At every depth and in a fixed order; then the folders that cannot be listed. A link is followed, once."""
    seen = set()
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if Path(parent, name).resolve() not in seen)
        yield from (Path(parent, name) for name in sorted(names))
    yield from (Path(error.filename) for error in errors if isinstance(error, PermissionError))


def frames_in(files: Iterable[Path]) -> list[DicomFrame]:
    return [frame for file in files for frame in read_frames(file)]


def frames_beside(named: DicomFrame, whole_study: bool) -> list[DicomFrame]:
    """The frames in one file's folder that belong to its series, or to its study."""
    return [
        frame
        for frame in frames_in(sorted(named.path.parent.iterdir()))
        if frame.study.patient == named.study.patient
        and (frame.layout.series_uid == named.layout.series_uid or (whole_study and frame.study == named.study))
    ]


def ranked_stacks(frames: list[DicomFrame], series: int | None) -> list[list[DicomFrame]]:
    """One patient's CT stacks, the most detailed first. Scouts are left out."""
    if len({frame.study.patient for frame in frames}) > 1:
        raise InputError("The folder holds scans of several patients. Give one patient's folder, or use batch.")
    by_layout = defaultdict(list)
    for frame in frames:
        by_layout[frame.layout].append(frame)
    numbers = sorted({layout.number for layout in by_layout if layout.number is not None})
    if series is not None and series not in numbers:
        raise InputError(f"There is no series {series}. Choose from: {', '.join(map(str, numbers))}.")
    chosen = [stack for layout, stack in by_layout.items() if series in (None, layout.number)]
    if not (scans := [stack for stack in chosen if stack[0].layout.modality == "CT"]):
        check_modality(chosen[0][0].layout.modality)
    # Where all are too short, reading one says so.
    scans = [stack for stack in scans if len(stack) >= MIN_SIDE] or [max(scans, key=len)]
    if len({_visit(stack[0]) for stack in scans}) > 1:
        raise InputError("The folder holds several CT studies. Give one study's folder or file, or use batch.")
    return sorted(scans, key=_rank)


def _visit(frame: DicomFrame) -> tuple[str, ...]:
    """One day's studies of a known patient count as one. Without an ID they could be different people's."""
    study = frame.study
    return study.birth_date, study.date, "" if study.patient_id else study.uid


def _rank(stack: list[DicomFrame]) -> tuple[bool, float, int]:
    layout = stack[0].layout
    normal = np.cross(layout.orientation[:3], layout.orientation[3:])
    gaps = np.diff(np.unique(np.nan_to_num([frame.position @ normal for frame in stack]).round(2)))
    slices = max(np.median([frame.thickness for frame in stack]), np.median(gaps) if gaps.size else np.inf)
    voxel = (*layout.pixel_spacing, float(slices))
    blur = np.cbrt(np.prod(voxel)) * (1 if stack[0].for_bone else SOFT_KERNEL_BLUR) if all(voxel) else np.inf
    return bool(too_coarse(max(voxel))), round(float(blur), 2), -len(stack)
