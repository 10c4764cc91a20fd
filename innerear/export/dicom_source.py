"""The DICOM series that a result was made from."""

from dataclasses import dataclass

import pydicom

from ..catalogue.landmarks import Side
from ..core.errors import InputError
from ..scan.headers import DicomFrame, read_dataset
from ..scan.stacks import Stack
from ..scan.volume import Volume

# An anonymiser may have removed these. The standard lets them be empty.
MAY_BE_EMPTY = [
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
    "SliceThickness",
]
NEEDED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID", "FrameOfReferenceUID")


@dataclass(frozen=True)
class SourceSeries:
    stack: Stack
    scan: Volume  # in HU
    sides: list[Side]  # the ears that were analysed in it

    def header(self, frame: DicomFrame) -> pydicom.Dataset:
        with read_dataset(frame.opener, (), pixels=False) as header:
            if missing := [keyword for keyword in NEEDED if not header.get(keyword)]:
                raise InputError(f"The scan has no {missing[0]}, so nothing can refer to it. Use the original series.")
            header.decode()  # a name must survive being written in another character set
            for keyword in MAY_BE_EMPTY:
                header.setdefault(keyword, None)
            header.SpecificCharacterSet = "ISO_IR 192"
            return header
