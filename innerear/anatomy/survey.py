"""Reads every measurement and standard plane from one ear's segmentation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..catalogue.measurements import QUANTITIES, within
from ..catalogue.structures import ABSENCES, Structure
from ..core.geometry import distances, present, transform
from ..records.anatomy import Measurement, Plane
from ..scan.volume import Volume
from .aligned_ear import AlignedEar, UnmeasurableError
from .axes import CANALS, Points, find_axes
from .calipers import CALIPERS, Reading
from .planes import standard_planes
from .segmentation import LeastSizes, Segmentation

COCHLEAR = ("basal_turn_inferior", "basal_turn_superior", "modiolus")


@dataclass(frozen=True)
class Survey:
    missing: list[str]  # parts that the segmentation lacks, whether or not the scan could show them
    readings: dict[str, Reading | str]  # with end points in LPS; or the reason why there is none
    planes: dict[str, Plane]

    @classmethod
    def of(
        cls,
        segmentation: Segmentation,
        fitted: np.ndarray,
        landmarks: Points,
        usual: Points,
        least: LeastSizes,
        scan: Volume | None,
    ) -> "Survey":
        """Measures one ear.

        Args:
            segmentation: The ear's, in LPS.
            fitted: The frame that lays the mean labyrinth on this one.
            landmarks: The ear's, in LPS.
            usual: The mean labyrinth's landmarks, in its own frame.
            least: The sizes below which a part is absent.
            scan: In HU, to check a wall against. None if the segmentation is known to be true.
        """
        segmentation = segmentation.seen_from(fitted)
        found = {name: transform(np.linalg.inv(fitted), point) for name, point in landmarks.items()}
        axes = find_axes(segmentation, found, usual, least)
        # The agent of a missing structure ends anywhere, and no plane should follow it.
        lost = {*axes.absent} & {"vestibule", *CANALS} | {*(COCHLEAR if axes.modiolar is None else ())}
        found |= {name: usual[name] for name in lost}
        ear = AlignedEar(segmentation, axes, found, scan and Volume(scan.voxels, np.linalg.inv(fitted) @ scan.affine))
        missing = [name for name in axes.absent if ABSENCES[name].structure in segmentation.probabilities]
        readings = {name: _read(name, ear, fitted) for name in QUANTITIES}
        return cls(missing, readings, standard_planes(axes, found, fitted))

    def value(self, name: str) -> float | None:
        reading = self.readings[name]
        if isinstance(reading, str):
            return None
        return float(distances(*reading) if isinstance(reading, np.ndarray) else reading)

    def without(self, cut_off: Collection[Structure]) -> "Survey":
        """With no reading that needs the whole of a structure which the scan cuts off."""
        reasons = {
            name: f"The scan cuts off the {structure.title.lower()}."
            for name, quantity in QUANTITIES.items()
            for structure in quantity.structures
            if structure in cut_off and structure not in quantity.in_part
        }
        return replace(self, readings=self.readings | reasons)

    def absent(self, resolution: float) -> list[str]:
        """The missing parts that a scan of this resolution would have shown."""
        return [name for name, each in ABSENCES.items() if name in self.missing and within(resolution, each.coarsest)]

    def measurements(self, resolution: float, errors: Mapping[str, float]) -> dict[str, Measurement]:
        """`errors` are the expected ones at this resolution. No value is given without one."""
        found = {name: self._measurement(name, resolution, errors.get(name)) for name in QUANTITIES}
        # The formula is for a whole cochlea. Too long a duct would invite too long an electrode.
        for name in ("cochlear_turns", "cochlear_height"):
            value, low = found[name]["value"], QUANTITIES[name].low
            if value and low and value < low - errors[name] and found["duct_length"]["value"]:
                found["duct_length"] = unmeasured("duct_length", "Its formula needs a cochlea with all its turns.")
        return found

    def _measurement(self, name: str, resolution: float, error: float | None) -> Measurement:
        reading, value, coarsest = self.readings[name], self.value(name), QUANTITIES[name].coarsest
        if value is None:
            return unmeasured(name, str(reading))
        if not within(resolution, coarsest):
            return unmeasured(name, f"It needs a scan of {coarsest:g} mm or finer.")
        if error is None:
            return unmeasured(name, "Its accuracy has not been measured for these models.")
        ends = reading.round(3).tolist() if isinstance(reading, np.ndarray) else None
        return {**unmeasured(name, None), "value": round(value, 2), "error": error, "ends": ends}


def unmeasured(name: str, reason: str | None) -> Measurement:
    """The measurement with no value."""
    quantity = QUANTITIES[name]
    return Measurement(
        value=None, unit=quantity.unit, reason=reason, error=None, normal=[quantity.low, quantity.high], ends=None
    )


def _read(name: str, ear: AlignedEar, to_patient: np.ndarray) -> Reading | str:
    quantity = QUANTITIES[name]
    needs = [each.id for each in quantity.structures if each not in ear.segmentation.probabilities]
    if needs := needs + [each for each in quantity.landmarks if each not in ear.found]:
        return f"These models do not find the {needs[0].replace('_', ' ')}."
    if not all(present(ear.found[each]) for each in quantity.landmarks):
        return "One of its landmarks lies outside the scan."
    try:
        reading = CALIPERS[name](ear)
    except UnmeasurableError as reason:
        return str(reason)
    return transform(to_patient, reading) if isinstance(reading, np.ndarray) else reading
