"""What a DICOM file's header says about its images."""

import re
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import CTImageStorage

from .images import MIN_SIDE

# Where an enhanced multi-frame file keeps what a classic file has at its top level.
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "ConvolutionKernel": "CTReconstructionSequence",
    "WindowWidth": "FrameVOILUTSequence",
}
_TAGS = (
    "PatientID PatientName PatientBirthDate StudyInstanceUID StudyDate Modality SeriesInstanceUID SeriesNumber Rows "
    "Columns NumberOfFrames AcquisitionNumber InstanceNumber SharedFunctionalGroupsSequence "
    "PerFrameFunctionalGroupsSequence"
)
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
    """What all frames of one stack have in common. A scout stored in the same series differs here."""

    series_uid: str
    number: int | None
    modality: str
    size: tuple[int, int]  # columns, rows
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]


@dataclass(frozen=True)
class DicomFrame:
    """One slice: a classic file has one, an enhanced file many."""

    path: Path
    index: int  # within the file
    study: Study = field(repr=False)
    layout: Layout
    steps: np.ndarray  # (2, 3): mm from one column to the next, and from one row to the next
    position: np.ndarray
    thickness: float  # 0 where the header does not say
    rescales: np.ndarray  # slope and intercept of the file's first frame, then of this one
    for_bone: bool  # reconstructed to show bone
    sequence: tuple[int, int]  # acquisition and instance number


def read_frames(path: Path) -> list[DicomFrame]:
    """Empty for anything but a DICOM image."""
    start = _start(path)
    # Old files lack the marker, and begin with a tag of group 8. Parsing anything else could take minutes.
    if start[128:132] != b"DICM" and start[:2] != b"\x08\x00":
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            tags: list[Any] = [*_TAGS.split(), *_GROUPS]
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=tags, force=True)
            count = len(header.get("PerFrameFunctionalGroupsSequence") or [None])
            if count < (stated := int(header.get("NumberOfFrames") or 1)):
                # Nothing says in which direction such frames run, and a guess could mirror the head.
                return [replace(_frame(path, header, 0), position=np.full(3, np.nan))] * min(stated, MIN_SIDE)
            return [_frame(path, header, index) for index in range(count)]
    except Exception:  # a stray file can fail to parse in any way
        return []


def claims_to_be_ct(path: Path) -> bool:
    """By its first bytes, which even a file that is cut short has. The enhanced CT classes begin like this one."""
    return re.search(re.escape(CTImageStorage.encode()) + rb"(?!\d)", _start(path)) is not None


def _start(path: Path) -> bytes:
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(256)
    except OSError:
        return b""


def _frame(path: Path, header: pydicom.Dataset, index: int) -> DicomFrame:
    def value(tag: str, frame: int = index) -> Any:
        groups = [
            *header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
            *header.get("SharedFunctionalGroupsSequence", []),
        ]
        return next((item for group in groups for item in group.get(_GROUPS[tag], []) if tag in item), header).get(tag)

    orientation = np.array(value("ImageOrientationPatient") or [np.nan] * 6, dtype=float)
    spacing = np.array(value("PixelSpacing") or [np.nan] * 2, dtype=float)
    identity = ("PatientID", "PatientName", "PatientBirthDate", "StudyDate", "StudyInstanceUID")
    layout = Layout(
        str(header.SeriesInstanceUID),
        None if header.get("SeriesNumber") is None else int(header.SeriesNumber),
        str(header.get("Modality") or "CT").upper(),
        (int(header.Columns), int(header.Rows)),
        tuple(np.nan_to_num(orientation).round(2).tolist()),
        tuple(np.nan_to_num(spacing).round(3).tolist()),
    )
    # Each maker names its kernels in its own way, but all show a bone series in a wide window.
    window = np.array(value("WindowWidth") or 0, dtype=float).flat[0]
    return DicomFrame(
        path,
        index,
        Study(*(str(header.get(tag) or "") for tag in identity)),
        layout,
        orientation.reshape(2, 3) * spacing[::-1, None],
        np.array(value("ImagePositionPatient") or [np.nan] * 3, dtype=float).reshape(3),
        float(value("SliceThickness") or 0),
        np.array([(value("RescaleSlope", i) or 1, value("RescaleIntercept", i) or 0) for i in (0, index)], dtype=float),
        bool(window >= BONE_WINDOW) or "BONE" in str(value("ConvolutionKernel")).upper(),
        (int(header.get("AcquisitionNumber") or 0), int(header.get("InstanceNumber") or 0)),
    )
