"""Finds one ear's landmarks, in runs whose disagreement is evidence too."""

import numpy as np
import torch

from ..geometry import rotation, transform
from ..scan.volume import Volume
from .network import QNetwork, Team
from .sampler import Pyramid
from .search import Search, search

REACH = 42.0  # mm from the ROI's centre: all that the agents can see of the 80 mm cube
START_SCATTER = 1.5  # mm
TURN = 6.0  # degrees about each axis

# The paper's five runs differ only in their start. Ours also look at the ear from a slightly turned frame.
PUBLISHED_RUNS = slice(0, 5)
TURNED_RUNS = slice(5, 9)


def ear_pyramid(scan: Volume, frame: np.ndarray, team: Team, device: torch.device) -> Pyramid:
    return Pyramid(scan.crop(frame[:3, 3], REACH), team.spacings, device)


def find_ear(
    network: QNetwork, pyramid: Pyramid, frame: np.ndarray, homes: np.ndarray, rng: np.random.Generator
) -> Search:
    """`homes` are the landmarks' usual places in the ear's `frame`."""
    runs = TURNED_RUNS.stop
    turns = rng.normal(scale=TURN, size=(runs, 3))
    turns[PUBLISHED_RUNS] = 0
    starts = transform(frame, homes + rng.normal(scale=START_SCATTER, size=(runs, *homes.shape)))
    return search(network, pyramid, starts, frame[:3, :3] @ rotation(turns))
