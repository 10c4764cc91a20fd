"""What a DICOM file's header says about its slices. A value that cannot be parsed counts as not stated."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pydicom
from pydicom.tag import BaseTag, Tag
from pydicom.uid import CTImageStorage, XRay3DAngiographicImageStorage, XRay3DCraniofacialImageStorage

from .files import first_bytes
from .grid import MIN_SIDE

type Opener = Callable[[], IO[bytes]]

# The functional group in which an enhanced multi-frame file keeps what a classic file has at its top level.
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "ConvolutionKernel": "CTReconstructionSequence",
    "WindowWidth": "FrameVOILUTSequence",
    "FrameType": "CTImageFrameTypeSequence",
    "FrameAcquisitionNumber": "FrameContentSequence",
    "StackID": "FrameContentSequence",
}
_STUDY_TAGS = ("PatientID", "PatientName", "PatientBirthDate", "StudyDate", "StudyInstanceUID")
_OTHER_TAGS = (
    "SOPClassUID Modality FrameOfReferenceUID SeriesInstanceUID SeriesNumber SeriesDescription ImageType Rows Columns "
    "NumberOfFrames AcquisitionNumber AcquisitionTime InstanceNumber "
    "SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"
)
# The enhanced CT classes begin like the classic one. Cone-beam scanners use the X-Ray 3D classes.
_CT_CLASS = re.compile(
    "|".join(
        re.escape(uid) + r"(?!\d)"
        for uid in (CTImageStorage, XRay3DAngiographicImageStorage, XRay3DCraniofacialImageStorage)
    )
)
# A tag of group 2 or 8 in either byte order, then a value type or a short length. Parsing other files can take minutes.
_FIRST_TAG = re.compile(rb"(?s)[\x02\x08]\0.\0([A-Z]{2}|.\0\0\0)|\0\x08\0.[A-Z]{2}")
_OTHER_TOMOGRAPHY = ("MR", "PT", "NM", "US")
_PROJECTION = re.compile(r"(?<![A-Z])(MIP|M(IN|AX).?IP|MAXIMUM|MINIMUM|VRT?|SSD|RENDER[A-Z]*|PROJECTION)(?![A-Z])")
BONE_WINDOW = 1500  # HU wide


@dataclass(frozen=True)
class Study:
    patient_id: str
    patient_name: str
    birth_date: str
    date: str
    uid: str

    @property
    def patient(self) -> tuple[str, str]:
        return self.patient_id, self.patient_name


@dataclass(frozen=True)
class Layout:
    """A slice's series and pixel grid."""

    series_uid: str
    number: int | None  # of the series
    modality: str
    size: tuple[int, int]  # columns, rows
    pixel_spacing: tuple[float, ...]


@dataclass(frozen=True)
class Reconstruction:
    """How a slice was computed."""

    kernel: str
    image_type: str  # its first values, such as ORIGINAL\PRIMARY\AXIAL
    is_for_bone: bool
    is_derived: bool  # made from other images, as a reformat is
    is_projection: bool  # a maximum or minimum intensity projection, or a rendering


@dataclass(frozen=True, eq=False)
class DicomFrame:
    """One slice: a classic file has one, an enhanced file many."""

    path: Path
    index: int  # within the file
    opener: Opener = field(repr=False)  # the file may lie in an archive
    study: Study = field(repr=False)
    frame_of_reference: str = field(repr=False)
    layout: Layout
    reconstruction: Reconstruction
    steps: np.ndarray  # (2, 3): mm from one column to the next, and from one row to the next; NaN if not stated
    position: np.ndarray  # of the first pixel; NaN if not stated
    thickness: float  # 0 if not stated
    rescale: tuple[float, float]  # slope and intercept; NaN if not stated
    acquisition: int  # 0 if not stated, like the next three
    time: float  # of the acquisition, as HHMMSS
    stack_id: int
    instance: int

    @property
    def order(self) -> tuple[int, float, int, int]:
        """Sorts slices as they were scanned."""
        return self.acquisition, self.time, self.instance, self.index

    @property
    def is_placed(self) -> bool:
        """Whether the header says where the slice lies in the patient."""
        return math.isfinite(self.steps.sum() + self.position.sum())


def read_frames(path: Path, opener: Opener | None = None) -> list[DicomFrame]:
    """The slices of a file; empty for anything but a DICOM image.

    Args:
        path: The file.
        opener: Opens it, if it is not on the disk under that path.
    """
    if opener is None and not is_dicom(first_bytes(path)):
        return []
    opener = opener or (lambda: path.open("rb"))
    try:
        with read_dataset(opener, (*_STUDY_TAGS, *_OTHER_TAGS.split(), *_GROUPS), pixels=False) as header:
            shared = _items(header, "SharedFunctionalGroupsSequence")
            per_frame = [[own, *shared] for own in _items(header, "PerFrameFunctionalGroupsSequence")] or [shared]
            frames = [_frame(path, index, opener, header, groups) for index, groups in enumerate(per_frame)]
            if len(frames) < (stated := int(_number(header, "NumberOfFrames", 1))):
                # Nothing says in which direction such frames run, and a guess could mirror the head.
                return [replace(frames[0], position=np.full(3, np.nan))] * min(stated, MIN_SIDE)
            return frames
    except MemoryError:
        raise
    except Exception:  # a stray file can fail to parse in any way
        return []


def frames_in(files: Iterable[Path]) -> list[DicomFrame]:
    return [frame for file in files for frame in read_frames(file)]


def is_dicom(start: bytes) -> bool:
    """By a file's first bytes. Without the preamble, it begins with the marker or with a tag of group 2 or 8."""
    return b"DICM" in (start[128:132], start[:4]) or _FIRST_TAG.match(start) is not None


def claims_to_be_ct(path: Path) -> bool:
    """By its first bytes, which even a file that is cut short has."""
    start = first_bytes(path, 256)
    return is_dicom(start) and _CT_CLASS.search(start.decode("latin-1")) is not None


@contextmanager
def read_dataset(opener: Opener, keywords: Iterable[str], *, pixels: bool) -> Iterator[pydicom.Dataset]:
    """The named tags, or else all. Inside the block, pydicom does not warn of values that break the standard."""
    with warnings.catch_warnings(action="ignore"):
        with opener() as file:
            start = file.read(132)
            file.seek(0)
            lacks_preamble = start[:4] == b"DICM" != start[128:]
            source: Any = io.BytesIO(bytes(128) + file.read()) if lacks_preamble else file
            tags: list[Any] = [_tag(keyword) for keyword in keywords]
            dataset = pydicom.dcmread(source, stop_before_pixels=not pixels, specific_tags=tags or None, force=True)
        yield dataset


def value_of(dataset: pydicom.Dataset, keyword: str) -> Any:
    """None if the tag is missing or cannot be parsed."""
    try:
        return dataset[_tag(keyword)].value
    except MemoryError:
        raise
    except Exception:
        return None


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


def _items(dataset: pydicom.Dataset, keyword: str) -> list[pydicom.Dataset]:
    items = value_of(dataset, keyword)
    return list(items) if isinstance(items, pydicom.Sequence) else []


def _text(dataset: pydicom.Dataset, keyword: str) -> str:
    """An ASCII value as the file has it. pydicom's own parsing is slower, and raises on a malformed number."""
    if _tag(keyword) not in dataset:
        return ""
    element = dataset.get_item(_tag(keyword))
    if isinstance(element.value, bytes) and element.VR not in ("FD", "FL", "US", "SS", "UL", "SL"):
        return element.value.decode("latin-1").strip(" \0")
    value = value_of(dataset, keyword)
    return "" if value is None else "\\".join(map(str, np.atleast_1d(value)))


def _numbers(dataset: pydicom.Dataset, keyword: str, count: int) -> list[float]:
    """The first `count` values, or as many NaNs. Some exports write a decimal comma."""
    try:
        numbers = [float(text) for text in _text(dataset, keyword).replace(",", ".").split("\\")[:count]]
    except ValueError:
        numbers = []
    return numbers if len(numbers) == count and math.isfinite(sum(numbers)) else [math.nan] * count


def _number(dataset: pydicom.Dataset, keyword: str, default: float = 0) -> float:
    (number,) = _numbers(dataset, keyword, 1)
    return default if math.isnan(number) else number


def _frame(
    path: Path, index: int, opener: Opener, header: pydicom.Dataset, groups: list[pydicom.Dataset]
) -> DicomFrame:
    def at(keyword: str) -> tuple[pydicom.Dataset, str]:
        """The functional group that holds the tag, or else the header, and the tag."""
        items = (item for group in groups for item in _items(group, _GROUPS[keyword]) if _tag(keyword) in item)
        return next(items, header), keyword

    spacing = _numbers(*at("PixelSpacing"), 2)
    series = _number(header, "SeriesNumber", math.nan)
    acquisition = value_of(*at("FrameAcquisitionNumber"))
    return DicomFrame(
        path=path,
        index=index,
        opener=opener,
        study=Study(*(str(value_of(header, keyword) or "") for keyword in _STUDY_TAGS)),
        frame_of_reference=_text(header, "FrameOfReferenceUID"),
        layout=Layout(
            _text(header, "SeriesInstanceUID"),
            None if math.isnan(series) else int(series),
            _modality(header),
            (int(header.Columns), int(header.Rows)),
            tuple(round(side, 3) if side > 0 else 0.0 for side in spacing),
        ),
        reconstruction=_reconstruction(
            _text(*at("ConvolutionKernel")).upper(),
            (_text(*at("FrameType")) or _text(header, "ImageType")).upper(),
            _text(header, "SeriesDescription").upper(),
            _number(*at("WindowWidth")),
        ),
        steps=_steps(_numbers(*at("ImageOrientationPatient"), 6), spacing),
        position=np.array(_numbers(*at("ImagePositionPatient"), 3)),
        thickness=max(_number(*at("SliceThickness")), 0.0),
        rescale=(_number(*at("RescaleSlope")) or math.nan, _number(*at("RescaleIntercept"), math.nan)),
        acquisition=acquisition if isinstance(acquisition, int) else int(_number(header, "AcquisitionNumber")),
        time=_number(header, "AcquisitionTime"),
        stack_id=int(_number(*at("StackID"))),
        instance=int(_number(header, "InstanceNumber")),
    )


def _modality(header: pydicom.Dataset) -> str:
    stated = _text(header, "Modality").upper()
    is_ct_class = _CT_CLASS.match(_text(header, "SOPClassUID")) and stated not in _OTHER_TOMOGRAPHY
    return "CT" if is_ct_class or not stated else stated


def _reconstruction(kernel: str, image_type: str, description: str, window_width: float) -> Reconstruction:
    # Each maker names its kernels in its own way, but all show a bone series in a wide window.
    is_for_bone = window_width >= BONE_WINDOW or "BONE" in kernel
    is_derived = image_type.startswith("DERIVED")
    # An original's description often names the whole protocol, projections included.
    is_projection = _PROJECTION.search(f"{image_type} {description if is_derived else ''}") is not None
    return Reconstruction(kernel, image_type, is_for_bone, is_derived, is_projection)


def _steps(cosines: list[float], spacing: list[float]) -> np.ndarray:
    """NaN unless the cosines are two directions at about a right angle, and the spacing is positive."""
    directions = np.reshape(cosines, (2, 3))
    if not (np.abs(directions @ directions.T - np.eye(2)).max() < 0.1 and min(spacing) > 0):
        return np.full((2, 3), np.nan)
    return directions * (spacing[::-1] / np.linalg.norm(directions, axis=1))[:, None]
