"""Finds the CT stacks among DICOM files, and ranks them."""

import numpy as np

from ..core.errors import InputError
from . import check_modality
from .files import files_under
from .grid import MIN_SIDE
from .headers import DicomFrame, frames_in
from .quality import too_coarse
from .stacks import SAME_PLACE, Stack, find_stacks, normal_of, positions_of
from .studies import group_by_visit, person

__all__ = ["files_under", "frames_beside", "ranked_stacks"]

# Each shows about as much as a bone kernel's original slices do with voxels this many times larger.
SOFT_KERNEL_BLUR = 1.5
REFORMAT_BLUR = 1.5


def frames_beside(named: DicomFrame, whole_study: bool) -> list[DicomFrame]:
    """The slices in a file's folder that belong with it.

    Args:
        named: A slice of that file.
        whole_study: Takes all of its visit, and not only its series.
    """
    frames = frames_in(dict.fromkeys([*sorted(named.path.parent.glob("*")), named.path]))
    own = {file for visit in group_by_visit(frames) if named.path in visit.files for file in visit.files}
    frames = [frame for frame in frames if frame.path in own]
    if whole_study:
        return frames

    def is_of_series(frame: DicomFrame) -> bool:
        return frame.path == named.path or frame.layout.series_uid == named.layout.series_uid != ""

    wanted = {frame for stack in find_stacks(frames) if any(map(is_of_series, stack)) for frame in stack}
    return [frame for frame in frames if frame in wanted]


def ranked_stacks(frames: list[DicomFrame], series: int | None) -> list[Stack]:
    """One visit's CT stacks, the most detailed first. Scouts and projections are left out.

    Args:
        frames: The slices of one person; those of several are refused.
        series: Keeps only the series with this number.
    """
    if len({person(study) for study in {frame.study for frame in frames}}) > 1:
        raise InputError("The folder holds scans of several patients. Give one patient's folder, or use batch.")
    numbers = sorted({frame.layout.number for frame in frames if frame.layout.number is not None})
    if series is not None and series not in numbers:
        raise InputError(f"There is no series {series}. Choose from: {', '.join(map(str, numbers))}.")
    chosen = [frame for frame in frames if series in (None, frame.layout.number)]
    if not (ct := [frame for frame in chosen if frame.layout.modality == "CT"]):
        check_modality(chosen[0].layout.modality)
    if len(visits := [visit for visit in group_by_visit(ct) if visit.ct_slices >= MIN_SIDE]) > 1:
        raise InputError(
            "The folder holds several CT studies, which may be of several patients. "
            "Give one study's folder or file, or use batch."
        )
    own = set(visits[0].files) if visits else {frame.path for frame in ct}
    stacks = find_stacks(frame for frame in ct if frame.path in own)
    # Where all are too short, reading one says so.
    stacks = [stack for stack in stacks if len(stack) >= MIN_SIDE] or [max(stacks, key=len)]
    if not (stacks := [stack for stack in stacks if not stack[0].reconstruction.is_projection]):
        raise InputError("The series is a projection (MIP, MinIP or a rendering). Give the original CT slices.")
    return sorted(stacks, key=_rank)


def _rank(stack: Stack) -> tuple[bool, float, int]:
    """Lower is better: too coarse to score, then the blur in mm, then fewer slices."""
    if not stack[0].is_placed:
        return True, np.inf, -len(stack)
    gaps = np.diff(np.sort(positions_of(stack) @ normal_of(stack)))
    gaps = gaps[gaps > SAME_PLACE]
    depth = max(np.median([frame.thickness for frame in stack]), np.median(gaps) if gaps.size else np.inf)
    voxel = (*stack[0].layout.pixel_spacing, float(depth))
    made = stack[0].reconstruction
    blur = np.cbrt(np.prod(voxel)) * (1 if made.is_for_bone else SOFT_KERNEL_BLUR)
    blur *= REFORMAT_BLUR if made.is_derived else 1
    return bool(too_coarse(max(voxel))), round(float(blur), 2), -len(stack)
