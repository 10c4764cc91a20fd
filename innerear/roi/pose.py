"""How the head is turned in the scan."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..catalogue.landmarks import HEAD, SIDES, rows
from ..core.geometry import MIRROR, fit, present, rotation, unit

# In an aligned head, the line from each condyle to the nasion rises at this angle.
NASION_ELEVATION = 20.0

_RIGHT = np.array([(0, 0, 0), (1.3, 2.9, 0), (9.2, 5.5, 2.1), (-4, 9.4, 6.9), (-14.7, -10.3, -6)]) - (34, 0, 0)
# The landmarks of an average adult in the aligned pose.
MEAN_HEAD = np.array([*_RIGHT, *(_RIGHT @ MIRROR), (0, -95, 24.83)])

_LEVEL_PAIRS = ("cochlear_apex", "cochlear_base", "auditory_canal", "condyle")


@dataclass(frozen=True)
class Pose:
    """Degrees. Positive is: face turned to the patient's left; left ear higher; nose raised."""

    yaw: float
    roll: float
    pitch: float
    method: Literal["landmarks", "rigid_fit"] = "landmarks"

    @property
    def axes(self) -> np.ndarray:
        """The head's own left, posterior and superior directions, as columns in LPS."""
        return _level_axes(self.yaw, self.roll) @ rotation([-self.pitch, 0, 0])


def head_pose(landmarks: np.ndarray) -> Pose:
    """The ROI paper's angles. Without all 11 landmarks, those of the mean head fitted to the rest."""
    if present(landmarks).all():
        return Pose(*_angles(landmarks))
    return Pose(*_angles(MEAN_HEAD @ fit(MEAN_HEAD, landmarks)[:3, :3].T), method="rigid_fit")


def _angles(landmarks: np.ndarray) -> tuple[float, float, float]:
    right, left = (landmarks[rows(HEAD, (f"{side}_{name}" for name in _LEVEL_PAIRS))] for side in SIDES)
    x, y, z = (left - right).T
    yaw, roll = _median_angle(y, x), _median_angle(z, x)
    # Pitch is read in the head's own sagittal plane, so that yaw and roll do not leak into it.
    condyles = landmarks[rows(HEAD, ["right_condyle", "left_condyle"])]
    _, back, up = ((landmarks[HEAD.index("nasion")] - condyles) @ _level_axes(yaw, roll)).T
    return yaw, roll, _median_angle(up, -back) - NASION_ELEVATION


def _median_angle(rise: np.ndarray, run: np.ndarray) -> float:
    return float(np.degrees(np.median(np.arctan2(rise, run))))


def _level_axes(yaw: float, roll: float) -> np.ndarray:
    """Axes whose left direction has these tilts in the axial and coronal projections."""
    left = unit([1, np.tan(np.radians(yaw)), np.tan(np.radians(roll))])
    posterior = unit(np.cross([0, 0, 1], left))
    return np.column_stack([left, posterior, np.cross(left, posterior)])
