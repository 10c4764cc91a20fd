"""A user's own landmarks, which are searched for like an ear's: from their usual places in a frame."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..catalogue.landmarks import NamedPoints, Side, located_sides, to_named
from ..core.geometry import distances, fit, transform
from ..networks.devices import reproducible
from ..networks.sampler import Pyramid
from ..roi.boxes import ear_frame
from ..roi.plausibility import shows_head
from ..roi.pose import MEAN_HEAD, head_pose
from ..scan.volume import Volume
from .ear import FramedAgents

FrameKind = Literal["head", "ear"]


@dataclass(frozen=True)
class LandmarkSet(FramedAgents):
    frame: FrameKind
    most_doubt: float
    most_spread: float  # between the runs, in steps of the finest scale

    @reproducible()
    def locate(self, scan: Volume, head: np.ndarray, seed: int) -> NamedPoints:
        """By label, for each side that has a frame. A point that the agents are unsure of is None.

        Args:
            scan: In HU.
            head: Its head landmarks, which give the frames.
            seed: Sets where the agents start.
        """
        located: NamedPoints = {}
        for side, frame in set_frames(self.frame, head).items():
            found = self.find(self.pyramid(scan, frame), frame, np.random.default_rng(seed), refined=2)
            points = np.median(found.positions, axis=0)
            spreads = np.median(distances(found.positions, points), axis=0) / self.network.spec.spacings[-1]
            # On a smooth surface the finest patch shows too little to be sure of, so the lower of two doubts counts.
            doubts = np.median(found.doubts, axis=1).min(axis=0)
            sure = (spreads < self.most_spread) & (doubts < self.most_doubt) & scan.contains(points)
            located |= to_named(set_labels(self.names, side), np.where(sure[:, None], points, np.nan))
        return located

    def pyramid(self, scan: Volume, frame: np.ndarray) -> Pyramid:
        """It reaches one patch of the coarsest scale beyond the mean positions."""
        spec = self.network.spec
        return self.network.pyramid(scan.crop(transform(frame, self.mean_points), spec.patch * spec.spacings[0]))


def set_frames(frame: FrameKind, head: np.ndarray) -> dict[Side | None, np.ndarray]:
    """From a set's coordinates to LPS, by the head landmarks: one frame for each ear, or one for the head."""
    if frame == "ear":
        return {side: ear_frame(head, head_pose(head), side) for side in located_sides(head)}
    return {None: fit(MEAN_HEAD, head, scale=True)} if shows_head(head) else {}


def set_labels(landmarks: tuple[str, ...], side: Side | None) -> tuple[str, ...]:
    return tuple(f"{side}_{name}" if side else name for name in landmarks)
