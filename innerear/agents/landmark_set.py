"""A user's own landmarks, which are searched for like an ear's: from their usual places in a frame."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from ..catalogue.landmarks import NamedPoints, Side, located_sides, to_named
from ..core.geometry import distances, fit, transform
from ..networks.devices import reproducible
from ..networks.q_network import QNetwork, QNetworkSpec
from ..networks.sampler import Pyramid, build_pyramid
from ..roi.boxes import ear_frame
from ..roi.plausibility import shows_head
from ..roi.pose import MEAN_HEAD, head_pose
from ..scan.volume import Volume
from .ear import find_ear

FrameKind = Literal["head", "ear"]
MOST_DOUBT = 0.78
MOST_SPREAD = 3.0  # steps of the finest scale between the runs


@dataclass(frozen=True)
class LandmarkSet:
    agents: QNetwork
    frame: FrameKind
    mean_positions: np.ndarray  # each landmark's mean place in that frame

    @reproducible()
    def locate(self, scan: Volume, head: np.ndarray, seed: int) -> NamedPoints:
        """By label, for each side that has a frame. A point that the agents are unsure of is None."""
        team = self.agents.team
        located: NamedPoints = {}
        for side, frame in set_frames(self.frame, head).items():
            pyramid = set_pyramid(scan, transform(frame, self.mean_positions), team, self.agents.device)
            found = find_ear(self.agents, pyramid, frame, self.mean_positions, np.random.default_rng(seed), refined=2)
            points = np.median(found.positions, axis=0)
            agree = np.median(distances(found.positions, points), axis=0) < MOST_SPREAD * team.spacings[-1]
            # On a smooth surface the finest patch shows too little to be sure of, so either scale may vouch.
            sure = agree & (np.median(found.doubts, axis=1).min(axis=0) < MOST_DOUBT) & scan.contains(points)
            located |= to_named(set_labels(team.landmarks, side), np.where(sure[:, None], points, np.nan))
        return located


def set_frames(frame: FrameKind, head: np.ndarray) -> dict[Side | None, np.ndarray]:
    """From a set's coordinates to LPS, by the head landmarks: one frame for each ear, or one for the head."""
    if frame == "ear":
        return {side: ear_frame(head, head_pose(head), side) for side in located_sides(head)}
    return {None: fit(MEAN_HEAD, head, scale=True)} if shows_head(head) else {}


def set_labels(landmarks: tuple[str, ...], side: Side | None) -> tuple[str, ...]:
    return tuple(f"{side}_{name}" if side else name for name in landmarks)


def set_pyramid(scan: Volume, mean_positions: np.ndarray, team: QNetworkSpec, device: torch.device) -> Pyramid:
    """As far around the homes as an agent sees that has walked half a coarse patch."""
    return build_pyramid(scan.crop(mean_positions, team.patch * team.spacings[0]), team.spacings, device)
