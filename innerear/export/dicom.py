"""A result as DICOM objects in its source's study: a segmentation, a structured report and the standard planes."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import DSfloat

from ..anatomy.label_images import labels_of
from ..anatomy.planes import TITLES, plane_frame
from ..catalogue.landmarks import Side
from ..catalogue.structures import BY_VALUE, Structure
from ..core.geometry import affine_of, centred_grid, transform
from ..records.corrections import OUTLINES
from ..records.result import Result
from ..scan.headers import DicomFrame
from ..scan.volume import Volume
from .dicom_codes import LATERALITIES, RESEARCH, algorithm, equipment, structure_code
from .dicom_report import structured_report
from .dicom_source import SourceSeries

FIRST_SERIES_NUMBER = 9000  # after any of a scanner's own
PLANE_SPACING, PLANE_SIZE = np.array([0.2, 0.2, 0.4]), np.array([160, 160, 51])
BONE_WINDOW = (700, 4000)  # its centre and width


def dicom_writers(result: Result, sources: Sequence[SourceSeries]) -> Iterator[tuple[str, Callable[[Path], object]]]:
    """Each file's name, with the function that writes it."""
    numbers = iter(range(FIRST_SERIES_NUMBER, 10_000))
    evidence = {side: source.header(source.stack[0]) for source in sources for side in source.sides}
    files = {"report.dcm": structured_report(result, evidence, next(numbers))}
    for source in sources:
        if segmentation := _segmentation(result, source, next(numbers)):
            files[f"segmentation{f'_{source.sides[0]}' * (len(sources) > 1)}.dcm"] = segmentation
        for side in source.sides:
            for name in result.ears[side].planes:
                images = _plane_series(result, source, side, name, next(numbers))
                files |= {f"{side}_{name}/{image.InstanceNumber:03}.dcm": image for image in images}
    for name, dataset in files.items():
        dataset.SpecificCharacterSet = "ISO_IR 192"
        yield name, partial(dataset.save_as, enforce_file_format=True)


def _segmentation(result: Result, source: SourceSeries, number: int) -> pydicom.Dataset | None:
    """On the source's own slices, which is all that many viewers can overlay."""
    images = [(side, result.ears[side].outline(name)) for side in source.sides for name in reversed(OUTLINES)]
    outlines = [(side, labels_of(image)) for side, image in images if image is not None]
    segments: dict[tuple[Side, Structure], int] = {}
    planes: dict[DicomFrame, np.ndarray] = {}
    for side, labels in outlines:
        for frame in source.stack:
            grid = _slice_grid(frame)
            if np.ptp(np.sign(grid.to_index(labels.corners())[:, 2])):
                own = labels.labels_on(grid).voxels[0]
                for value in np.unique(own[own > 0]):
                    segment = segments.setdefault((side, BY_VALUE[value]), len(segments) + 1)
                    planes.setdefault(frame, np.zeros_like(own))[own == value] = segment
    if not planes:
        return None

    by_file = {frame.path: frame for frame in planes}
    headers = [source.header(frame) for frame in by_file.values()]
    pixels = np.array(list(planes.values()))
    if len(headers) == 1 and (count := int(headers[0].get("NumberOfFrames") or 1)) > 1:
        whole = np.zeros((count, *pixels.shape[1:]), np.uint8)
        whole[[frame.index for frame in planes]] = pixels
        pixels = whole
    return hd.seg.Segmentation(
        source_images=headers,
        pixel_array=pixels,
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_segment(result, *key, number) for key, number in segments.items()],
        series_instance_uid=generate_uid(),
        series_number=number,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        series_description=f"InnerEar outlines ({RESEARCH})",
        content_label="RESEARCH",
        content_description="Research output, not for diagnosis",
        **equipment(result),
    )


def _slice_grid(frame: DicomFrame) -> Volume:
    axes = np.column_stack([*frame.steps, np.cross(*frame.steps)])
    return Volume(np.broadcast_to(0, (1, *frame.layout.size[::-1])), affine_of(axes, frame.position))


def _segment(result: Result, side: Side, structure: Structure, number: int) -> hd.seg.SegmentDescription:
    corrections = result.ears[side].corrections
    is_corrected = corrections and str(structure.image).removesuffix(".seg") in corrections.outlines
    segment = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=f"{side.capitalize()} {structure.title.lower()}",
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=structure_code(structure),
        algorithm_type="SEMIAUTOMATIC" if is_corrected else "AUTOMATIC",
        algorithm_identification=algorithm(result),
        display_color=hd.color.CIELabColor.from_rgb(*(round(255 * each) for each in structure.colour)),
    )
    modifier = hd.sr.CodedConcept.from_code(LATERALITIES[side])
    segment.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]
    return segment


def _plane_series(
    result: Result, source: SourceSeries, side: Side, name: str, number: int
) -> Iterator[pydicom.Dataset]:
    frame, header = plane_frame(result.ears[side].planes[name]), source.header(source.stack[0])
    grid = frame @ centred_grid(PLANE_SPACING, PLANE_SIZE)
    voxels = source.scan.resample(grid, tuple(PLANE_SIZE[::-1])).voxels.round().astype(np.int16)
    series_uid, now = generate_uid(), datetime.now()
    title = TITLES.get(name, name).partition(" (")[0]
    shared: dict[str, Any] = {
        "FrameOfReferenceUID": header.FrameOfReferenceUID,
        "PositionReferenceIndicator": header.PositionReferenceIndicator,
        "PatientPosition": header.get("PatientPosition"),
        "ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"],
        "DerivationDescription": "Reformatted by InnerEar. Research output, not for diagnosis.",
        "BodyPartExamined": "EAR",
        "Laterality": side[0].upper(),
        "ContentDate": f"{now:%Y%m%d}",
        "ContentTime": f"{now:%H%M%S}",
        "ImageOrientationPatient": _decimals(frame[:3, :2].T),
        "PixelSpacing": _decimals(PLANE_SPACING[:2]),
        "SliceThickness": PLANE_SPACING[2],
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
        "RescaleType": "HU",
        "WindowCenter": BONE_WINDOW[0],
        "WindowWidth": BONE_WINDOW[1],
        "KVP": header.get("KVP"),
        "AcquisitionNumber": None,
    }
    for index, plane in enumerate(voxels):
        image = hd.SOPClass(
            study_instance_uid=header.StudyInstanceUID,
            series_instance_uid=series_uid,
            series_number=number,
            sop_instance_uid=generate_uid(),
            sop_class_uid=CTImageStorage,
            instance_number=index + 1,
            modality="CT",
            transfer_syntax_uid=ExplicitVRLittleEndian,
            series_description=f"InnerEar {side} {title} ({RESEARCH})",
            **equipment(result),
        )
        image.copy_patient_and_study_information(header)
        for keyword, value in (shared | {"ImagePositionPatient": _decimals(transform(grid, (0, 0, index)))}).items():
            setattr(image, keyword, value)
        image.set_pixel_data(plane, "MONOCHROME2", 16, generate_instance_uid=False)
        yield image


def _decimals(values: np.ndarray) -> list[DSfloat]:
    return [DSfloat(value, auto_format=True) for value in values.ravel().round(7).tolist()]
