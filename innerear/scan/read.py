"""Any supported source, as volumes with the grey values that it states."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from ..core.errors import InputError
from .archives import files_on_disc, frames_in_zip, is_dicomdir, is_zip, read_zipped_image
from .blanks import without_blanks
from .dicom import read_stack
from .files import damaged, files_under, reading
from .grid import checked
from .headers import DicomFrame, claims_to_be_ct, frames_in, read_frames
from .images import from_image, read_image
from .series import frames_beside, ranked_stacks
from .stacks import Stack
from .volume import Volume

# A list holds the files of one DICOM study.
type Source = str | os.PathLike[str] | list[Path] | sitk.Image | Volume
type Reader = Callable[[], Volume]


def read_scan(source: Source, series: int | None = None) -> Volume:
    """The source's most detailed stack of slices. The arguments are those of `open_scan`."""
    return open_scan(source, series)[0]()


def open_scan(source: Source, series: int | None = None) -> list[Reader]:
    """For each of the source's stacks of slices a function that reads it, the most detailed first.

    Args:
        source: An image file, a DICOM folder, one DICOM file or a list of them, a DICOMDIR, a zip archive,
            a SimpleITK image or a `Volume`.
        series: Keeps only the DICOM series with this number.
    """
    return [partial(_read_without_blanks, read) for read in _readers(source, series)]


def dicom_stacks(path: Path, series: int | None = None) -> list[Stack]:
    """The CT stacks at that path, or those of one `series`, the most detailed first; empty if it is not DICOM."""
    _check_exists(path)
    frames = _frames_at(path, whole_study=True)
    return ranked_stacks(frames, series) if frames else []


def _check_exists(path: Path) -> None:
    with reading(path):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir() and not path.is_file():
            raise InputError(f"{path} is neither a file nor a folder. Save the scan as a file, and give that.")


def _read_without_blanks(read: Reader) -> Volume:
    return without_blanks(read())


def _readers(source: Source, series: int | None) -> list[Reader]:
    if isinstance(source, Volume):
        return [partial(checked, source)]
    if isinstance(source, sitk.Image):
        return [partial(from_image, source)]
    if isinstance(source, list):
        return _stack_readers(_frames_among([*map(Path, source)], "The scan"), series)
    _check_exists(path := Path(source))
    if frames := _frames_at(path, whole_study=series is not None):
        return _stack_readers(frames, series)
    if claims_to_be_ct(path):
        raise damaged(path)
    if series is not None:
        raise InputError(f"{path} is not DICOM, so it has no series to choose from. Leave out --series.")
    return [partial(read_zipped_image if is_zip(path) else read_image, path)]


def _stack_readers(frames: list[DicomFrame], series: int | None) -> list[Reader]:
    return [partial(read_stack, stack) for stack in ranked_stacks(frames, series)]


def _frames_at(path: Path, whole_study: bool) -> list[DicomFrame]:
    if path.is_dir():
        return _frames_among(list(files_under(path)), str(path))
    if is_dicomdir(path):
        return _frames_among(files_on_disc(path), str(path.parent))
    if is_zip(path):
        return frames_in_zip(path)
    named = read_frames(path)
    return frames_beside(named[0], whole_study) if named else []


def _frames_among(files: list[Path], place: str) -> list[DicomFrame]:
    """Never empty: without DICOM images, the files are refused with the likeliest cause."""
    if frames := frames_in(files):
        return frames
    for file in files:
        with reading(Path(place)):
            if file.is_dir():
                os.listdir(file)  # noqa: PTH208 (raises at once if it is closed to us)
            elif file.is_file():
                file.open("rb").close()
    if broken := next(filter(claims_to_be_ct, files), None):
        raise damaged(broken)
    raise InputError(f"{place} holds no DICOM images that can be read. Give a DICOM folder, or the image file itself.")
