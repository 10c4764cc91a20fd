"""Whether head landmarks can be believed. One that cannot becomes NaN; it is never guessed."""

from dataclasses import dataclass

import numpy as np

from ..catalogue.landmarks import HEAD, PAIRED, SIDES, Side, located_sides, rows, temporal_bone_rows
from ..core.errors import InputError
from ..core.geometry import distances, fit, present, transform
from ..scan.volume import Volume
from .pose import MEAN_HEAD

MAX_MISFIT = 4.0  # mm between a temporal bone's points and the mean head's
APEX_DISTANCES = (30.0, 100.0)  # mm, from a premature infant to a large adult


@dataclass(frozen=True)
class Confidence:
    """The most that a head agent may doubt, or its runs disagree, and still be believed."""

    doubts: dict[str, float]  # by landmark
    spreads: dict[str, float]  # mm, by landmark
    mean_doubt: float  # of a temporal bone's four landmarks
    rough_doubt: float  # of a landmark of the rough search that helps to place the mean head
    given_doubt: float  # the mean at a user's own landmarks, for the scan to count as a CT


def trusted(
    landmarks: np.ndarray, spreads: np.ndarray, doubts: np.ndarray, scan: Volume, most: Confidence
) -> np.ndarray:
    """The agents' landmarks that lie in the field, that they are sure of, and that form a head.

    Args:
        landmarks: In the order of HEAD, like the next two.
        spreads: Between each agent's runs, in mm.
        doubts: Of each agent.
        scan: Gives the field.
        most: The limits on spreads and doubts.
    """
    most_spreads, most_doubts = ([each.get(name, 0) for name in HEAD] for each in (most.spreads, most.doubts))
    sure = scan.contains(landmarks) & (spreads < most_spreads) & (doubts < most_doubts)
    kept, doubts = np.where(sure[:, None], landmarks, np.nan), doubts.copy()
    for *others, peak in map(temporal_bone_rows, SIDES):
        # Without a labyrinth this agent has nothing to find, and may wander off. The other three then have to be sure.
        if not sure[peak]:
            usual = MEAN_HEAD[peak] + (kept[others] - MEAN_HEAD[others]).mean(axis=0)
            kept[peak], doubts[peak] = scan.only_inside(usual), 1
    lost = [
        side
        for side in SIDES
        if not _is_temporal_bone(kept, side) or doubts[temporal_bone_rows(side)].mean() > most.mean_doubt
    ]
    kept[rows(HEAD, (f"{side}_{name}" for side in lost for name in PAIRED))] = np.nan
    return np.full_like(kept, np.nan) if len(lost) == len(SIDES) or _side_problem(kept) else kept


def shows_head(landmarks: np.ndarray) -> bool:
    """Whether the landmarks reach beyond one side, which those of a one-ear scan do not."""
    return len({name.split("_")[0] for name, found in zip(HEAD, present(landmarks), strict=True) if found}) > 1


def out_of_field(landmarks: np.ndarray, side: Side, scan: Volume) -> str | None:
    """The reason for an ear without landmarks, if the other ear shows that the scan misses it."""
    other = SIDES[side == "right"]
    if other in located_sides(landmarks):
        expected = transform(fit(MEAN_HEAD, landmarks), MEAN_HEAD[temporal_bone_rows(side)])
        if not scan.contains(expected).any():
            return f"The scan shows only the {other} ear. Give a series that covers the {side} one."
    return None


def check_given(landmarks: np.ndarray, scan: Volume) -> np.ndarray:
    """A user's landmarks, unless they cannot belong to this scan."""
    for name, outside in zip(HEAD, present(landmarks) & ~scan.contains(landmarks), strict=True):
        if outside:
            raise InputError(f"The landmark {name} lies outside the scan. Check that the file belongs to this scan.")
    if not (complete := located_sides(landmarks)):
        raise InputError("The landmarks cover neither ear. Place apex, base, auditory canal and canal peak of one.")
    if problem := _side_problem(landmarks):
        raise InputError(problem)
    for side in complete:
        if not _is_temporal_bone(landmarks, side):
            raise InputError(f"The {side} landmarks do not form a {side} ear. Check their names and places.")
    return landmarks


def _is_temporal_bone(landmarks: np.ndarray, side: Side) -> bool:
    """The four points have the usual shape, and the auditory canal runs towards the midline."""
    points, mean = landmarks[temporal_bone_rows(side)], MEAN_HEAD[temporal_bone_rows(side)]
    if not present(points).all():
        return False
    placement = fit(mean, points)
    return bool(distances(transform(placement, mean), points).max() < MAX_MISFIT and placement[0, 0] > 0.3)


def _side_problem(landmarks: np.ndarray) -> str | None:
    for row, (right, left) in enumerate(zip(landmarks[:5], landmarks[5:10], strict=True)):
        if right[0] >= left[0]:
            return f"{HEAD[row]} lies to the patient's left of {HEAD[row + 5]}. Swap their names."
    apart = distances(landmarks[0], landmarks[5])
    if apart < APEX_DISTANCES[0] or apart > APEX_DISTANCES[1]:
        return f"The cochlear apexes are {apart:.0f} mm apart, which no head has. Check the landmarks."
    return None
