"""Any supported source, as volumes with the grey values that it states."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from ..core.errors import DamagedError, InputError
from .dicom import read_stack
from .headers import DicomFrame, claims_to_be_ct, read_frames
from .images import checked, from_image, read_image
from .series import files_under, frames_beside, frames_in, ranked_stacks
from .volume import Volume

# A list holds the files of one DICOM study.
Source: TypeAlias = str | os.PathLike[str] | list[Path] | sitk.Image | Volume
Reader: TypeAlias = Callable[[], Volume]


def read_scan(source: Source, series: int | None = None) -> Volume:
    """The source's most detailed series."""
    return open_scan(source, series)[0]()


def open_scan(source: Source, series: int | None = None) -> list[Reader]:
    """A function that reads each of the source's series, the most detailed first."""
    if isinstance(source, Volume):
        return [lambda: checked(source)]
    if isinstance(source, sitk.Image):
        return [lambda: from_image(source)]
    if frames := _dicom_frames(source, series):
        return [partial(read_stack, stack) for stack in ranked_stacks(frames, series)]
    if isinstance(source, list) or Path(source).is_dir():
        place = "The scan" if isinstance(source, list) else source
        raise InputError(
            f"{place} holds no DICOM images that can be read. Give a DICOM folder, or the image file itself."
        )
    if not Path(source).exists():
        raise InputError(f"{source} does not exist. Check the path.")
    if claims_to_be_ct(Path(source)):
        raise DamagedError(f"Cannot read {source}: it is damaged or cut short. Copy it again.")
    if series is not None:
        raise InputError(f"{source} is not DICOM, so it has no series to choose from. Leave out --series.")
    return [lambda: read_image(Path(source))]


def _dicom_frames(source: str | os.PathLike[str] | list[Path], series: int | None) -> list[DicomFrame]:
    if isinstance(source, list):
        return frames_in(source)
    if Path(source).is_dir():
        return frames_in(files_under(Path(source)))
    named = read_frames(Path(source))
    return frames_beside(named[0], whole_study=series is not None) if named else []
