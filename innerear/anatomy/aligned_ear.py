"""One segmented ear in the frame of `axes.py`, as the code of a measurement sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..catalogue.structures import Structure
from ..core.geometry import flattened, unit
from ..scan.volume import Volume
from .axes import Axes, Points
from .chambers import Chamber
from .segmentation import Segmentation


class UnmeasurableError(Exception):
    """A measurement has no value in this ear. The message is the reason that users see."""


@dataclass(frozen=True)
class AlignedEar:
    segmentation: Segmentation
    axes: Axes
    found: Points  # the agents' landmarks; NaN outside the scan
    scan: Volume | None  # in HU; None for an outline that is known to be true

    def require(self, part: str, title: str | None = None) -> None:
        """Ends the measurement if the part is absent."""
        if part in self.axes.absent:
            raise UnmeasurableError(f"No {title or part} was found.")

    def require_spiral(self) -> None:
        self.require("cochlea")
        if self.axes.modiolar is None or "modiolus" in self.axes.absent:
            raise UnmeasurableError("The cochlea is not a spiral around a modiolus.")

    @cached_property
    def cochlea(self) -> np.ndarray:
        """The centres of its voxels."""
        self.require("cochlea")
        return self.segmentation.points(Structure.COCHLEA)

    @cached_property
    def vestibule(self) -> Chamber:
        self.require("vestibule")
        return Chamber.of(self.segmentation, Structure.VESTIBULE)

    @property
    def cochlear_centre(self) -> np.ndarray:
        points = self.cochlea
        return points.mean(axis=0) if self.axes.modiolar is None else self.found["modiolus"]

    @property
    def round_window(self) -> np.ndarray:
        return (self.found["round_window_anterior"] + self.found["round_window_posterior"]) / 2

    @property
    def from_round_window(self) -> np.ndarray:
        """The direction to the cochlea's centre, in the basal turn's plane."""
        return unit(flattened(self.cochlear_centre - self.round_window, self.axes.axis))
