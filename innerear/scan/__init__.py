"""From a file or DICOM series to a Volume in LPS millimetres."""

from ..core.errors import InputError


def check_modality(modality: str | None) -> None:
    """Refuses a DICOM modality other than CT. Where none is stated, the anatomy decides later."""
    if (modality or "CT").strip().upper() != "CT":
        kind = " It is an MRI." if modality == "MR" else ""
        raise InputError(f"The scan's modality is {modality!r}, not CT.{kind} Give a CT of the head.")
