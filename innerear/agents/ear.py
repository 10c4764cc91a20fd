"""Finds one ear's landmarks, in runs whose disagreement is evidence too."""

import numpy as np

from ..geometry import transform
from .network import QNetwork
from .sampler import Pyramid
from .search import Search, search

RUNS = 5  # as in the paper, they differ only in their start
START_SCATTER = 1.5  # mm


def find_ear(
    network: QNetwork,
    pyramid: Pyramid,
    frame: np.ndarray,
    homes: np.ndarray,
    rng: np.random.Generator,
    refined: int = 1,
) -> Search:
    """`homes` are the landmarks' usual places in the ear's `frame`."""
    starts = transform(frame, homes + rng.normal(scale=START_SCATTER, size=(RUNS, *homes.shape)))
    return search(network, pyramid, starts, np.tile(frame[:3, :3], (RUNS, 1, 1)), refined=refined)
