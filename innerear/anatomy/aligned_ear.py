"""One segmented ear in the frame of `axes.py`, as the code of a measurement sees it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..catalogue.structures import Structure
from ..core.geometry import distances, flattened, unit
from ..records.anatomy import LeastSizes
from ..scan.volume import Volume
from .axes import Axes, Points
from .chambers import Chamber
from .segmentation import Segmentation, outline_of
from .wall import OuterWall


class UnmeasurableError(Exception):
    """A measurement has no value in this ear. The message is the reason that users see."""


class Placed(NamedTuple):
    """A value that has no calipers, and the place that shows it."""

    value: float
    place: np.ndarray


type Reading = np.ndarray | float | Placed  # an array is the two ends of a length


@dataclass(frozen=True)
class AlignedEar:
    segmentations: Sequence[Segmentation]  # the labyrinth's comes first
    axes: Axes
    found: Points  # the ear's landmarks; NaN outside the scan
    usual: Points  # the mean labyrinth's
    least: LeastSizes
    scan: Volume | None  # in HU; None for an outline that is known to be true
    placed: Collection[str] = ()  # the landmarks that a person has moved

    @property
    def segmentation(self) -> Segmentation:
        return self.segmentations[0]

    def outline(self, structure: Structure) -> Segmentation:
        if not (segmentation := outline_of(self.segmentations, structure)):
            raise UnmeasurableError(f"These models do not find the {structure.title.lower()}.")
        return segmentation

    def has(self, structure: Structure) -> bool:
        outline = outline_of(self.segmentations, structure)
        return outline is not None and outline.volume(structure) > self.least.structures.get(structure.id, 0)

    def points(self, structure: Structure) -> np.ndarray:
        """The centres of its voxels. Ends the measurement if it has none."""
        if not len(points := self.outline(structure).points(structure)):
            raise UnmeasurableError(f"No {structure.title.lower()} was found in this scan.")
        return points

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

    @cached_property
    def wall(self) -> OuterWall | None:
        """None unless the cochlea has a basal turn to follow."""
        if self.axes.modiolar is None or "cochlea" in self.axes.absent or np.isnan(self.round_window).any():
            return None
        return OuterWall.of(self.segmentation, self.found, self.round_window, self.axes.axis)

    @property
    def cochlear_centre(self) -> np.ndarray:
        points = self.cochlea
        return points.mean(axis=0) if self.axes.modiolar is None else self.found["modiolus"]

    @property
    def round_window(self) -> np.ndarray:
        return _between_edges(self.found)

    @property
    def from_round_window(self) -> np.ndarray:
        """The direction to the cochlea's centre, in the basal turn's plane."""
        return unit(flattened(self.cochlear_centre - self.round_window, self.axes.axis))

    @property
    def target(self) -> Structure:
        """Where an electrode would go: the cochlea, also if new bone fills it, or else the cavity in its place."""
        if "cochlea" not in self.axes.absent:
            return Structure.COCHLEA
        if self.has(Structure.NEW_BONE):
            return Structure.NEW_BONE
        self.require("vestibule", "labyrinth")
        return Structure.VESTIBULE

    @property
    def entry(self) -> np.ndarray:
        """The round window; or without one, the cavity's wall closest to its usual place."""
        if self.target != Structure.VESTIBULE:
            return self.round_window
        points = self.points(Structure.VESTIBULE)
        return points[distances(points, _between_edges(self.usual)).argmin()]


def _between_edges(points: Points) -> np.ndarray:
    return (points["round_window_anterior"] + points["round_window_posterior"]) / 2


Caliper = Callable[[AlignedEar], Reading]
