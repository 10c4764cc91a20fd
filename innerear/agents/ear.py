"""Finds one ear's landmarks, in runs whose disagreement is evidence too."""

import numpy as np

from ..geometry import rotation, transform
from .network import QNetwork
from .sampler import Pyramid
from .search import Search, search

START_SCATTER = 1.5  # mm
TURN = 6.0  # degrees about each axis

# The paper's five runs differ only in their start. Ours also look at the ear from a slightly turned frame.
PUBLISHED_RUNS = slice(0, 5)
TURNED_RUNS = slice(5, 9)


def find_ear(
    network: QNetwork, pyramid: Pyramid, frame: np.ndarray, homes: np.ndarray, rng: np.random.Generator
) -> Search:
    """`homes` are the landmarks' usual places in the ear's `frame`."""
    runs = TURNED_RUNS.stop
    turns = rng.normal(scale=TURN, size=(runs, 3))
    turns[PUBLISHED_RUNS] = 0
    starts = transform(frame, homes + rng.normal(scale=START_SCATTER, size=(runs, *homes.shape)))
    return search(network, pyramid, starts, frame[:3, :3] @ rotation(turns))
