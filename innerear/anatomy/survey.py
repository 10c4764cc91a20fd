"""Reads every measurement and standard plane from one ear's segmentations."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..catalogue.measurements import NEED_OPEN_DUCT, QUANTITIES, WIDEST_NECK, within
from ..catalogue.structures import ABSENCES, Structure
from ..core.geometry import distances, present, transform
from ..records.anatomy import Basis, Measurement, Plane
from ..scan.volume import Volume
from . import access  # noqa: F401 (it adds its calipers)
from .aligned_ear import AlignedEar, Placed, Reading, UnmeasurableError
from .axes import CANALS, Points, find_axes
from .blur import wall_blur
from .calipers import CALIPERS
from .planes import standard_planes
from .segmentation import Segmentation, outline_of

COCHLEAR = ("basal_turn_inferior", "basal_turn_superior", "modiolus")


@dataclass(frozen=True)
class Survey:
    missing: list[str]  # parts that the segmentation lacks, whether or not the scan could show them
    readings: dict[str, Reading | str]  # with their points in LPS; or the reason why there is none
    planes: dict[str, Plane]
    basis: Basis
    blur: float = 0  # of the vestibule's wall, as a deviation in mm

    @classmethod
    def of(
        cls,
        segmentations: Sequence[Segmentation],
        landmarks: Points,
        basis: Basis,
        scan: Volume | None,
        placed: Collection[str] = (),
        names: Iterable[str] = QUANTITIES,
    ) -> "Survey":
        """Measures one ear.

        Args:
            segmentations: The ear's, in LPS. The labyrinth's comes first.
            landmarks: The ear's, in LPS.
            basis: Its frame, and what is known of the models.
            scan: In HU. None if the segmentations are known to be true.
            placed: The landmarks that a person has moved.
            names: The measurements to take.
        """
        frame, usual = np.array(basis.frame), {name: np.array(point) for name, point in basis.usual.items()}
        segmentations = [each.seen_from(frame) for each in segmentations]
        found = {name: transform(np.linalg.inv(frame), point) for name, point in landmarks.items()}
        axes = find_axes(segmentations[0], found, usual, basis.least)
        # The agent of a missing structure ends anywhere, and no plane should follow it.
        lost = {*axes.absent} & {"vestibule", *CANALS} | {*(COCHLEAR if axes.modiolar is None else ())}
        found |= {name: usual[name] for name in lost}
        scan = scan and Volume(scan.voxels, np.linalg.inv(frame) @ scan.affine)
        ear = AlignedEar(segmentations, axes, found, usual, basis.least, scan, placed)
        return cls(
            [name for name in axes.absent if ABSENCES[name].structure in ear.segmentation.probabilities],
            {name: _read(name, ear, frame) for name in names},
            standard_planes(axes, found, frame),
            replace(basis, wall=ear.wall.lengths.round(2).tolist() if ear.wall else []),
            wall_blur(ear.segmentation, scan) if scan and "vestibule" not in axes.absent else 0,
        )

    def value(self, name: str) -> float | None:
        reading = self.readings[name]
        if isinstance(reading, str):
            return None
        if isinstance(reading, np.ndarray):
            return float(distances(*reading))
        return float(reading.value if isinstance(reading, Placed) else reading)

    def without(self, cut_off: Collection[Structure]) -> "Survey":
        """With no reading that needs the whole of a structure which the scan cuts off."""
        reasons = {
            name: f"The scan cuts off the {structure.title.lower()}."
            for name, quantity in QUANTITIES.items()
            for structure in quantity.structures
            if structure in cut_off and structure not in quantity.in_part
        }
        basis = replace(self.basis, wall=[]) if Structure.COCHLEA in cut_off else self.basis
        return replace(self, readings=self.readings | reasons, basis=basis)

    def absent(self, resolution: float) -> list[str]:
        """The missing parts that a scan of this resolution would have shown."""
        return [name for name, each in ABSENCES.items() if name in self.missing and within(resolution, each.coarsest)]

    def measurements(self, resolution: float) -> dict[str, Measurement]:
        """With the expected errors of the basis."""
        return withhold_meaningless({name: self._measurement(name, resolution) for name in self.readings})

    def _measurement(self, name: str, resolution: float) -> Measurement:
        reading, value, quantity = self.readings[name], self.value(name), QUANTITIES[name]
        if value is None:
            return unmeasured(name, str(reading))
        if not within(resolution, quantity.coarsest):
            return unmeasured(name, f"It needs a scan of {quantity.coarsest:g} mm or finer.")
        measurement: Measurement = {**unmeasured(name, None), "value": round(value, 2)}
        if limit := self.basis.least.decisive.get(name):
            measurement["normal"] = [None, round(limit * (1 if within(resolution, 0.6) else resolution / 0.6), 1)]
        if quantity.has_truth:
            if name not in self.basis.errors:
                return unmeasured(name, "Its accuracy has not been measured for these models.")
            measurement["error"] = self.basis.errors[name]
            measurement["error_from"] = "specimens" if name in self.basis.from_specimens else "simulation"
        if isinstance(reading, np.ndarray):
            measurement["ends"] = reading.round(3).tolist()
        elif isinstance(reading, Placed):
            measurement["place"] = reading.place.round(3).tolist()
        return measurement


def withhold_meaningless(measurements: dict[str, Measurement]) -> dict[str, Measurement]:
    """Too long a duct would invite too long an electrode, and new bone would pass for a small cochlea."""

    def value(name: str) -> float:
        return (name in measurements and measurements[name]["value"]) or 0

    def is_low(name: str) -> bool:
        return bool(value(name)) and value(name) < (QUANTITIES[name].low or 0) - (measurements[name]["error"] or 0)

    reasons = {}
    if is_low("cochlear_turns") or is_low("cochlear_height"):
        reasons["duct_length"] = "Its formula needs a cochlea with all its turns."
    if is_above_limit(measurements, "fused_volume"):
        reasons |= dict.fromkeys(("duct_length", "cochlear_turns"), "The turns are fused.")
    if value("neck_width") > WIDEST_NECK:
        reasons |= dict.fromkeys(NEED_OPEN_DUCT, "Cochlea and vestibule form one cavity.")
    if is_above_limit(measurements, "new_bone_volume"):
        reasons |= dict.fromkeys(NEED_OPEN_DUCT, "New bone hides the cochlea's walls.")
    return measurements | {
        name: unmeasured(name, reason)
        for name, reason in reasons.items()
        if name in measurements and measurements[name]["value"] is not None
    }


def is_above_limit(measurements: Mapping[str, Measurement], name: str) -> bool:
    return name in measurements and (measurements[name]["value"] or 0) > (measurements[name]["normal"][1] or 0)


def unmeasured(name: str, reason: str | None) -> Measurement:
    """The measurement with no value."""
    quantity = QUANTITIES[name]
    return Measurement(
        value=None, unit=quantity.unit, reason=reason, error=None, normal=[quantity.low, quantity.high], ends=None
    )


def _read(name: str, ear: AlignedEar, to_patient: np.ndarray) -> Reading | str:
    quantity = QUANTITIES[name]
    needs = [each.id for each in quantity.structures if not outline_of(ear.segmentations, each)]
    if needs := needs + [each for each in (*quantity.landmarks, *quantity.stand_ins) if each not in ear.found]:
        return f"These models do not find the {needs[0].replace('_', ' ')}."
    if not all(present(ear.found[each]) for each in quantity.landmarks):
        return "One of its landmarks is not visible in this scan."
    try:
        reading = CALIPERS[name](ear)
    except UnmeasurableError as reason:
        return str(reason)
    if isinstance(reading, Placed):
        return Placed(reading.value, transform(to_patient, reading.place))
    return transform(to_patient, reading) if isinstance(reading, np.ndarray) else reading
