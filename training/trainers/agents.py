"""Trains the head agents and the ear agents."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from innerear.agents.ear import find_ear
from innerear.agents.head import FINE_REACH, coarse_spacings, find_head, fine_spacings, head_centre
from innerear.core.geometry import distances, present, transform
from innerear.networks.q_network import QNetwork, QNetworkSpec
from innerear.networks.sampler import Pyramid, build_pyramid
from innerear.simulate.cases import Case

from ..synthesis.datasets import EarCase
from .environment import Example

# Validation errors are capped here, in mm, so that one lost agent does not choose the checkpoint.
LOST = 10.0
# An agent whose landmark is this far outside the field still learns to say so, in mm.
BEYOND_FIELD = 12.0

Validation = Callable[[QNetwork], float]


@dataclass(frozen=True)
class LoadedEar:
    """An ear case, or one of a user's own landmarks, on the device."""

    pyramid: Pyramid
    frame: np.ndarray
    places: np.ndarray
    labelled: np.ndarray
    reachable: np.ndarray
    patient: str | None

    @classmethod
    def of(cls, ear: EarCase, pyramid: Pyramid) -> "LoadedEar":
        labelled = present(ear.landmarks) if ear.labelled is None else ear.labelled
        return cls(pyramid, ear.frame, ear.landmarks, labelled, ear.scan.contains(ear.landmarks, -3), ear.patient)

    def example(self, mean_positions: np.ndarray) -> Example:
        starts = transform(self.frame, mean_positions)
        return Example(self.pyramid, self.places, self.labelled, starts, self.frame[:3, :3], self.reachable)


def head_example(case: Case, labelled: np.ndarray, team: QNetworkSpec, device: torch.device) -> Example:
    scan, centre = case.scan, head_centre(case.scan)
    reachable = scan.contains(case.head, -BEYOND_FIELD)
    near = scan.crop(case.head[reachable] if reachable.any() else centre, FINE_REACH)
    pyramid = build_pyramid(scan, coarse_spacings(team), device) | build_pyramid(near, fine_spacings(team), device)
    return Example(pyramid, case.head, labelled, np.tile(centre, (len(case.head), 1)), np.eye(3), reachable)


def head_validation(cases: Sequence[tuple[Case, np.ndarray]]) -> Validation:
    """Each case comes with the mask of its labelled points."""

    def validate(network: QNetwork) -> float:
        rng = np.random.default_rng(0)
        return mean_error(
            distances(find_head(network, case.scan, rng).landmarks, case.head)[labelled & case.scan.contains(case.head)]
            for case, labelled in cases
        )

    return validate


def ear_validation(ears: Sequence[LoadedEar], mean_positions: np.ndarray) -> Validation:
    def validate(network: QNetwork) -> float:
        rng = np.random.default_rng(0)
        found = [
            (np.median(find_ear(network, e.pyramid, e.frame, mean_positions, rng).positions, axis=0), e) for e in ears
        ]
        return mean_error(distances(points, ear.places)[ear.reachable & ear.labelled] for points, ear in found)

    return validate


def mean_error(errors: Iterable[np.ndarray]) -> float:
    return float(np.minimum(np.concatenate(list(errors)), LOST).mean())
