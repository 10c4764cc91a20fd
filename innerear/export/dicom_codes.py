"""The coded terms of the DICOM export. What pydicom's dictionary lacks gets a code of our own."""

import hashlib
from typing import Any

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ..catalogue.landmarks import Side
from ..catalogue.structures import Structure
from ..records.result import Result

RESEARCH = "research only"
OWN_SCHEME = "99INNEREAR"
LATERALITIES: dict[Side, Code] = {"right": codes.SCT.Right, "left": codes.SCT.Left}
UNITS = {
    "mm": codes.UCUM.Millimeter,
    "mm³": codes.UCUM.CubicMillimeter,
    "°": codes.UCUM.Degree,
    "%": codes.UCUM.Percent,
    "turns": Code("{turns}", "UCUM", "turns"),
}
_STANDARD = {
    Structure.AUDITORY_CANAL: "InternalAuditoryCanal",
    Structure.EXTERNAL_CANAL: "ExternalAuditoryCanal",
    Structure.CAROTID: "InternalCarotidArtery",
}


def own_code(name: str, meaning: str) -> Code:
    """A code's value has at most 16 characters, and its meaning 64 without a backslash."""
    value = name if len(name) <= 16 and name.isidentifier() else hashlib.sha256(name.encode()).hexdigest()[:16]
    return Code(value, OWN_SCHEME, "".join(c if c.isprintable() and c != "\\" else " " for c in meaning)[:64])


def structure_code(structure: Structure) -> Code:
    return (
        getattr(codes.SCT, _STANDARD[structure]) if structure in _STANDARD else own_code(structure.id, structure.title)
    )


def algorithm(result: Result) -> hd.AlgorithmIdentificationSequence:
    return hd.AlgorithmIdentificationSequence("InnerEar", codes.DCM.ArtificialIntelligence, result.versions["innerear"])


def equipment(result: Result) -> dict[str, Any]:
    return {
        "manufacturer": "InnerEar",
        "manufacturer_model_name": "InnerEar, research software",
        "software_versions": result.versions["innerear"],
        "device_serial_number": result.model["checksum"][:12] or "none",
    }
