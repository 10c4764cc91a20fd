"""Finds one ear's landmarks, in runs whose disagreement is evidence too."""

import numpy as np

from ..core.geometry import transform
from ..networks.q_network import QNetwork
from ..networks.sampler import Pyramid
from .search import Search, search

RUNS = 5  # as in the paper, they differ only in their start
START_SCATTER = 1.5  # mm


def find_ear(
    network: QNetwork,
    pyramid: Pyramid,
    frame: np.ndarray,
    mean_positions: np.ndarray,
    rng: np.random.Generator,
    refined: int = 1,
) -> Search:
    """`mean_positions` are the landmarks' usual places in the ear's `frame`."""
    starts = transform(frame, mean_positions + rng.normal(scale=START_SCATTER, size=(RUNS, *mean_positions.shape)))
    return search(network, pyramid, starts, np.tile(frame[:3, :3], (RUNS, 1, 1)), refined=refined)
