"""Finds the labyrinth in a crop that shows little else. The head agents need a whole temporal bone."""

from dataclasses import dataclass

import numpy as np

from ..catalogue.landmarks import HEAD, SIDES, Side, temporal_bone_rows
from ..core.geometry import MIRROR, affine_of, transform
from ..networks.devices import reproducible
from ..roi.boxes import ear_frame
from ..roi.pose import MEAN_HEAD, Pose
from ..scan.intensity import STATED, check_not_blank, scales_to_try
from ..scan.volume import Volume
from .ear import EarAgents

WIDEST_CROP = 29.5  # mm; from 30 mm on, a field shows the head agents enough


@dataclass(frozen=True)
class LocatedCrop:
    scan: Volume  # in HU
    head: np.ndarray  # the mean head's temporal bone, laid on the labyrinth: it places the boxes, but is no finding
    reason: str | None  # why no labyrinth of this side was found


@dataclass(frozen=True)
class _Attempt:
    scan: Volume
    frame: np.ndarray
    doubt: float


def is_crop(scan: Volume) -> bool:
    return bool((scan.size * scan.spacing).max() < WIDEST_CROP)


@reproducible()
def locate_crop(agents: EarAgents, stored: Volume, side: Side, seed: int) -> LocatedCrop:
    """Searches from the crop's centre, as if the head lay in its usual pose.

    Args:
        agents: The ear agents.
        stored: The crop, with the grey values that its file states.
        side: As the user gave it. The agents also search for the other side's labyrinth, to check it.
        seed: Sets where the agents start.
    """
    check_not_blank(stored)
    other = SIDES[side == "right"]
    scales = sorted(scales_to_try(stored), key=lambda scale: scale != STATED)
    # A rescaled crop can look slightly more familiar than one that truly is in HU, so the stated values come first.
    for scale in scales:
        found = _search(agents, scale.apply(stored), side, seed)
        mirrored = _search(agents, found.scan, other, seed)
        if min(found.doubt, mirrored.doubt) < agents.most_crop_doubt:
            break
    head = np.full((len(HEAD), 3), np.nan)
    if min(found.doubt, mirrored.doubt) >= agents.most_crop_doubt:
        reason = "No labyrinth was found in this crop. It must be a CT, with its header in a usual head pose."
        return LocatedCrop(found.scan, head, reason)
    if mirrored.doubt < found.doubt:
        return LocatedCrop(found.scan, head, f"This crop shows a {other} labyrinth. Check --side, and the header.")
    onto_crop = found.frame @ np.linalg.inv(ear_frame(MEAN_HEAD, Pose(0, 0, 0), side))
    head[temporal_bone_rows(side)] = transform(onto_crop, MEAN_HEAD[temporal_bone_rows(side)])
    return LocatedCrop(found.scan, head, None)


def _search(agents: EarAgents, scan: Volume, side: Side, seed: int) -> _Attempt:
    axes, labyrinth = MIRROR if side == "left" else np.eye(3), agents.mean_labyrinth
    frame = affine_of(axes, scan.corners().mean(axis=0) - axes @ (labyrinth.min(axis=0) + labyrinth.max(axis=0)) / 2)
    found = agents.quick().find(agents.pyramid(scan, frame), frame, np.random.default_rng(seed))
    doubt = np.median(np.median(found.doubts[-1], axis=0)[agents.scored_rows])
    return _Attempt(scan, agents.aligned(frame, np.median(found.positions, axis=0)), float(doubt))
