"""The cochlea's outer wall, followed from the round window towards the apex."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..catalogue.measurements import COCHLEA
from ..core.geometry import distances, flattened, unit
from ..records.anatomy import WALL_STEP
from .axes import Points
from .segmentation import Segmentation

PIXEL = 0.1  # mm
PER_TURN = 360 // WALL_STEP
QUARTER = PER_TURN // 4
DUCT_RADIUS = 0.8  # mm
LEAST_STEP_IN = 0.5  # mm by which each turn's wall lies inside that of the turn below


@dataclass(frozen=True)
class OuterWall:
    points: np.ndarray  # one for each WALL_STEP degrees around the modiolus
    outwards: np.ndarray  # the direction from the modiolus to each

    @classmethod
    def of(cls, segmentation: Segmentation, found: Points, round_window: np.ndarray, axis: np.ndarray) -> "OuterWall":
        centre = found["modiolus"]
        to_window, angles = unit(flattened(round_window - centre, axis)), np.radians(WALL_STEP) * np.arange(PER_TURN)
        outwards = np.outer(np.cos(angles), to_window) + np.outer(np.sin(angles), np.cross(axis, to_window))
        if (found["basal_turn_medial"] - centre) @ outwards[PER_TURN // 3] < 0:
            outwards = np.roll(outwards[::-1], 1, axis=0)
        radii, heights = np.arange(0, 7, PIXEL), np.arange(-2.5, 4.5, PIXEL)
        filled = segmentation.filled(
            COCHLEA, centre + heights[:, None, None] * axis + outwards[:, None, None] * radii[:, None]
        )
        # How far out the wall is, by angle and height.
        reach = np.maximum.accumulate(filled[..., ::-1], axis=-1).sum(axis=-1) * PIXEL - PIXEL / 2

        rows = _climb(reach + PIXEL / 2, heights)
        steps = np.arange(len(rows)) % PER_TURN
        radius, height = reach[steps, rows], heights[rows]
        # The hook leaves the basal turn's plane, so there the wall is its widest part at any height.
        radius[:QUARTER] = reach[:QUARTER].max(axis=1)
        height[: QUARTER + 1] = np.linspace((round_window - centre) @ axis, height[QUARTER], QUARTER + 1)
        for step in range(PER_TURN, len(rows)):
            radius[step] = min(radius[step], radius[step - PER_TURN] - LEAST_STEP_IN, radius[step - 1] + PIXEL)
        radius[0] = np.linalg.norm(flattened(round_window - centre, axis))
        # Steps of a voxel would add length that the wall does not have.
        radius[1:], height[1:] = (ndimage.gaussian_filter1d(each, 1, mode="nearest")[1:] for each in (radius, height))
        return cls(centre + height[:, None] * axis + radius[:, None] * outwards[steps], outwards[steps])

    @property
    def turns(self) -> float:
        return len(self.points) / PER_TURN

    @property
    def lengths(self) -> np.ndarray:
        """mm from the round window to each point."""
        return np.cumsum([0, *distances(self.points[1:], self.points[:-1])])

    @property
    def duct(self) -> np.ndarray:
        """The middle of the duct beside each point."""
        return self.points - DUCT_RADIUS * self.outwards


def _climb(reach: np.ndarray, heights: np.ndarray) -> list[int]:
    """The row of `heights` at which the wall is widest, step by step for as long as it climbs."""
    rows = [int(reach[QUARTER].argmax())] * (QUARTER + 1)
    while len(rows) < 3.2 * PER_TURN:
        profile, last = reach[len(rows) % PER_TURN], heights[rows[-1]]
        # Each turn rides on the one below it.
        floor = heights[rows[-PER_TURN]] + 1.0 if len(rows) >= PER_TURN else -np.inf
        allowed = (heights >= max(last - PIXEL, floor)) & (heights <= max(last, floor) + 0.25)
        if not allowed.any() or profile[allowed].max() < 1.0:
            break
        rows.append(int(np.where(allowed, profile, -1).argmax()))
    return rows
