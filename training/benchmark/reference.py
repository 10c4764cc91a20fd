"""What the papers' configuration costs here, run as their code runs it: in float32, one search at a time.

Only the network is timed, without the patches, so these figures flatter it.
"""

import timeit
from collections.abc import Callable
from dataclasses import replace

import torch

from innerear.catalogue.landmarks import EAR_SETS
from innerear.networks.q_network import QNetwork, QNetworkSpec

from ..settings.presets import REFERENCE

STEPS = 46  # of a search, as counted in that code
HEAD_RUNS, EAR_RUNS = 3, 5


def search_seconds(device: torch.device) -> float:
    """For one head: its landmarks, and set B of both ears."""
    ear = replace(REFERENCE.ear.architecture, landmarks=EAR_SETS["set_b"])
    with torch.no_grad():
        head_step, ear_step = (
            _seconds(_forward_pass(spec, 1, device, training=False)) for spec in (REFERENCE.head.architecture, ear)
        )
    return STEPS * (HEAD_RUNS * head_step + 2 * EAR_RUNS * ear_step)


def states_per_second(device: torch.device, teams: int = 4) -> float:
    """A state costs one pass forward and back, and one through the target network."""
    rate = _forward_pass(REFERENCE.head.architecture, teams, device, training=True)

    def update() -> torch.Tensor:
        with torch.no_grad():
            target = rate()
        loss = (rate() - target).square().mean()
        loss.backward()
        return loss

    return teams * len(REFERENCE.head.architecture.landmarks) / _seconds(update)


def _forward_pass(spec: QNetworkSpec, teams: int, device: torch.device, training: bool) -> Callable[[], torch.Tensor]:
    network, count = QNetwork(spec).to(device).train(training), teams * len(spec.landmarks)
    patches = torch.rand(count, spec.frames, *[spec.patch] * 3, device=device)
    scales = torch.zeros(count, dtype=torch.long, device=device)
    return lambda: network.q_values(*network.rate(network.encode(patches, scales).unflatten(0, (teams, -1))))


def _seconds(work: Callable[[], torch.Tensor]) -> float:
    """Reading a value waits for a GPU."""
    return min(timeit.repeat(lambda: work().sum().item(), number=1, repeat=4))
