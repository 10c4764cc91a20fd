"""Landmarks as an annotator leaves them: each is predicted, confirmed, moved or not visible."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..catalogue.landmarks import EAR, HEAD, NamedPoints, Point
from ..core.codec import decode

State = Literal["predicted", "confirmed", "moved", "not_visible"]
GROUPS: dict[str, tuple[str, ...]] = {"head": HEAD, "right": EAR, "left": EAR}
SAME_PLACE = 0.005  # mm; results are rounded to a thousandth


@dataclass(frozen=True)
class Mark:
    state: State = "predicted"
    position: Point | None = None
    prediction: Point | None = None
    spread: float | None = None  # mm between the agent's runs

    @property
    def reviewed(self) -> bool:
        return self.state != "predicted"

    def confirmed(self) -> "Mark":
        """A point that was never placed cannot be confirmed, and one that was moved stays so."""
        return replace(self, state="confirmed") if self.position and not self.reviewed else self

    def placed(self, position: Point | None) -> "Mark":
        """Moved to the position, or not visible without one; unchanged if it is there already."""
        if same_place(position, self.position):
            return self
        return replace(self, state="moved", position=position) if position else self.not_visible()

    def not_visible(self) -> "Mark":
        return replace(self, state="not_visible", position=None)

    def reset(self) -> "Mark":
        return replace(self, state="predicted", position=self.prediction)

    def predicted(self, prediction: Point | None, spread: float | None) -> "Mark":
        """With a new run's prediction. A mark that a person has reviewed keeps its state and position."""
        mark = replace(self, prediction=prediction, spread=spread)
        return mark if mark.reviewed else mark.reset()


Review = dict[str, Mark]


def same_place(point: Point | None, other: Point | None) -> bool:
    return math.dist(point, other) < SAME_PLACE if point and other else point == other


def from_plain(stored: Mapping[str, Mapping[str, Any]], group: str) -> Review:
    """A group's review from its JSON values. A point that is not listed is still to be placed."""
    marks = decode(Review, stored)
    return {name: marks.get(name, Mark()) for name in GROUPS[group]}


def positions(review: Mapping[str, Mark]) -> NamedPoints:
    return {name: mark.position for name, mark in review.items()}


def corrections(review: Mapping[str, Mark]) -> NamedPoints:
    """The positions that a person has confirmed or moved, and None for each point marked not visible."""
    return {name: mark.position for name, mark in review.items() if mark.reviewed}


def least_certain_first(review: Mapping[str, Mark], names: Iterable[str]) -> list[str]:
    """The names by falling spread, after those that were not found. Reviewing does not change the order."""
    return sorted(names, key=lambda name: -math.inf if (spread := review[name].spread) is None else -spread)


def as_predicted(points: NamedPoints, group: str) -> Review:
    """A result's landmarks. Even those that were given in a file count as predicted: no one may have looked at them."""
    return {name: Mark().predicted(points.get(name), None) for name in GROUPS[group]}
