"""The measurements and findings as a DICOM structured report (TID 1500)."""

from collections.abc import Iterator, Mapping

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from ..catalogue.landmarks import Side
from ..findings.patterns import TITLES
from ..findings.verdict import quantity_of
from ..records.result import Ear, Result
from .dicom_codes import LATERALITIES, RESEARCH, UNITS, equipment, own_code
from .summary import DISCLAIMER, ear_lines


def structured_report(result: Result, sources: Mapping[Side, pydicom.Dataset], number: int) -> pydicom.Dataset:
    """`sources` has a header of the series in which each ear was analysed, and `number` is the new series'."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=["InnerEar"]), name="InnerEar")
    content = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=[_group(result.ears[side], side, source) for side, source in sources.items()],
    )
    return hd.sr.Comprehensive3DSR(
        evidence=list({source.SOPInstanceUID: source for source in sources.values()}.values()),
        content=content,
        series_instance_uid=generate_uid(),
        series_number=number,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        series_description=f"InnerEar report ({RESEARCH})",
        is_complete=True,
        **equipment(result),
    )


def _group(ear: Ear, side: Side, source: pydicom.Dataset) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    outcome = ear.verdict or ear.status
    evaluations = [(own_code("verdict", "Verdict"), own_code(outcome, outcome.replace("_", " ")))]
    for name in (each["name"] for each in ear.patterns or []):
        evaluations.append((own_code("consistent_with", "Consistent with"), own_code(name, TITLES.get(name, name))))
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(generate_uid(), f"{side} ear"),
        finding_sites=[hd.sr.FindingSite(codes.SCT.InnerEar, laterality=LATERALITIES[side])],
        measurements=list(_measurements(ear, source.FrameOfReferenceUID)),
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(*pair) for pair in evaluations],
        source_images=[hd.sr.SourceImageForMeasurementGroup.from_source_image(source)],
    )
    texts = [*((codes.DCM.Finding, line) for line in ear_lines(ear)), (codes.DCM.Comment, DISCLAIMER)]
    group[0].ContentSequence.extend(hd.sr.TextContentItem(name, text, "CONTAINS") for name, text in texts)
    return group


def _measurements(ear: Ear, frame_of_reference: str) -> Iterator[hd.sr.Measurement]:
    for name, measurement in ear.measurements.items():
        if (value := measurement["value"]) is not None:
            ends = measurement["ends"]
            lines = (
                [hd.sr.CoordinatesForMeasurement3D("POLYLINE", np.array(ends), frame_of_reference)] if ends else None
            )
            title = quantity_of(name, measurement).title + ", corrected" * ("automatic" in measurement)
            yield hd.sr.Measurement(
                own_code(name, title), value, UNITS[measurement["unit"]], referenced_coordinates=lines
            )
