"""Segments one ear and reads everything from the outline."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from ..catalogue.landmarks import EAR
from ..catalogue.measurements import ABSENCES, QUANTITIES, within
from ..core.geometry import distances, transform
from ..networks.devices import to_array
from ..networks.sampler import Pyramid, sample_blocks
from ..networks.segmenter import BOX_GRID, CENTRE, SHAPE, SPACING, Segmenter
from ..records.anatomy import Measurement, Plane
from .axes import CANALS, find_axes
from .calipers import Reading, Unmeasurable, read_calipers
from .planes import standard_planes
from .segmentation import Segmentation

COCHLEAR = ("basal_turn_inferior", "basal_turn_superior", "modiolus")


@torch.inference_mode()
def segment(segmenter: Segmenter, pyramid: Pyramid, frame: np.ndarray) -> Segmentation:
    box = sample_blocks([pyramid[SPACING]], [frame @ CENTRE], SPACING, SHAPE)
    return Segmentation.of(to_array(segmenter(box)[0].softmax(dim=0)), frame @ BOX_GRID)


@dataclass(frozen=True)
class Survey:
    missing: list[str]  # structures that the outline lacks, whether or not the scan could show them
    readings: dict[str, Reading]  # with end points in LPS
    planes: dict[str, Plane]

    @classmethod
    def of(
        cls, outline: Segmentation, fitted: np.ndarray, landmarks: np.ndarray, mean_positions: np.ndarray
    ) -> "Survey":
        """`fitted` lays the mean labyrinth, whose landmarks are `mean_positions`, on this one."""
        outline = outline.seen_from(fitted)
        found = dict(zip(EAR, transform(np.linalg.inv(fitted), landmarks), strict=True))
        usual = dict(zip(EAR, mean_positions, strict=True))
        axes = find_axes(outline, found, usual)
        # The agent of a missing structure ends anywhere, and no plane should follow it.
        lost = {*axes.absent} & {"vestibule", *CANALS} | {*(COCHLEAR if axes.modiolar is None else ())}
        found |= {name: usual[name] for name in lost}
        readings = {
            name: transform(fitted, reading) if isinstance(reading, np.ndarray) else reading
            for name, reading in read_calipers(outline, axes, found).items()
        }
        return cls(axes.absent, readings, standard_planes(axes, found, fitted))

    def value(self, name: str) -> float | None:
        reading = self.readings[name]
        if isinstance(reading, Unmeasurable):
            return None
        return float(distances(*reading) if isinstance(reading, np.ndarray) else reading)

    def absent(self, resolution: float) -> list[str]:
        return [
            name for name, (_, coarsest) in ABSENCES.items() if name in self.missing and within(resolution, coarsest)
        ]

    def measurements(self, resolution: float, errors: Mapping[str, float]) -> dict[str, Measurement]:
        measurements = {}
        for name, quantity in QUANTITIES.items():
            reading, value = self.readings[name], self.value(name)
            if value is not None and not within(resolution, quantity.coarsest):
                reading, value = Unmeasurable(f"It needs a scan of {quantity.coarsest:g} mm or finer."), None
            measurements[name] = Measurement(
                value=None if value is None else round(value, 2),
                unit=quantity.unit,
                reason=reading.reason if isinstance(reading, Unmeasurable) else None,
                error=None if value is None else errors[name],
                normal=[quantity.low, quantity.high],
                ends=reading.round(3).tolist() if isinstance(reading, np.ndarray) else None,
            )
        return measurements
