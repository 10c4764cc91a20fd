"""How sure the agents are of each landmark, which sets the order in which an annotator sees them."""

import numpy as np

from innerear.agents.search import search
from innerear.catalogue.landmarks import NamedPoints, from_named
from innerear.core.geometry import distances, present, rotation
from innerear.networks.devices import reproducible
from innerear.networks.q_network import QNetwork
from innerear.networks.sampler import build_pyramid
from innerear.scan.volume import Volume

RUNS = 4
SCATTER = 1.5  # steps of the finest scale
TURN = 6.0  # degrees about each axis


@reproducible()
def spreads(network: QNetwork, scan: Volume, found: NamedPoints, axes: np.ndarray) -> dict[str, float]:
    """Sends the agents back from scattered starts, and measures how far from each landmark they stop, in mm."""
    names, spacing = network.team.landmarks, network.team.spacings[-1]
    points = from_named(names, found)
    known = present(points)
    if not known.any():
        return {}
    points[~known] = points[known].mean(axis=0)  # agents walk as a team, so each needs a start
    rng = np.random.default_rng(0)
    starts = points + rng.normal(scale=SCATTER * spacing, size=(RUNS, *points.shape))
    turned = axes @ rotation(rng.normal(scale=TURN, size=(RUNS, 3)))
    pyramid = build_pyramid(scan.crop(points, network.team.patch * spacing), [spacing], network.device)
    misses = distances(search(network, pyramid, starts, turned, slice(-1, None)).positions, points).mean(axis=0)
    return {name: float(miss) for name, miss in zip(names, misses, strict=True) if found.get(name)}
