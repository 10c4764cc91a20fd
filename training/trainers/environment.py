"""Where agents learn: labelled scans, seen through random frames and intensities."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from innerear.agents.search import sample_states
from innerear.catalogue.landmarks import mirrored_rows
from innerear.core.geometry import MIRROR, rotation
from innerear.networks.devices import to_tensor
from innerear.networks.q_network import QNetworkSpec
from innerear.networks.sampler import Level, Pyramid

from ..settings.recipe import Augmentation

JITTER = 0.3  # standard deviation of the shift of a replayed position, in steps
FLIPS = np.array([(1, -1, 1), (1, 1, -1), (1, -1, -1)])  # back to front, upside down, and both


@dataclass(frozen=True)
class Example:
    pyramid: Pyramid
    positions: np.ndarray  # (agents, 3): the landmarks, predicted ones too; NaN where unknown
    labelled: np.ndarray  # (agents,): which of those are confirmed, and so are trained on
    starts: np.ndarray  # (agents, 3): where a search would start
    axes: np.ndarray  # the axes of the search's frame
    reachable: np.ndarray  # (agents,): the landmark is in or near the scan

    @cached_property
    def landmarks(self) -> np.ndarray:
        return np.where(self.labelled[:, None], self.positions, np.nan)


def state_dtype(architecture: QNetworkSpec) -> np.dtype:
    """The positions of all agents (a team) in one scan. The replay buffer holds no patches, to stay small."""
    return np.dtype(
        [("example", "i8"), ("scale", "i8"), ("trails", "f8", (len(architecture.landmarks), architecture.frames, 3))]
    )


@dataclass(frozen=True)
class AugmentedStates:
    """A batch of states, with random axes for each agent. In a mirrored state, left and right agents swap."""

    examples: list[Example]
    scales: np.ndarray  # (teams,)
    spacings: np.ndarray  # (teams,)
    order: np.ndarray  # (teams, agents): each agent's row in the state
    trails: np.ndarray  # (teams, agents, frames, 3): each agent's last positions, the present one last
    axes: np.ndarray  # (teams, agents, 3, 3)
    flipped: np.ndarray  # (teams,)

    def offsets(self) -> np.ndarray:
        """Steps from each agent's position to each landmark: (teams, agents, landmarks, 3)."""
        landmarks = np.array([e.landmarks[order] for e, order in zip(self.examples, self.order, strict=True)])
        gaps = landmarks[:, None] - self.trails[:, :, None, -1]
        return gaps @ np.linalg.inv(self.axes).swapaxes(-1, -2) / self.spacings[:, None, None, None]

    @cached_property
    def levels(self) -> list[Level]:
        return [example.pyramid[spacing] for example, spacing in zip(self.examples, self.spacings, strict=True)]

    @cached_property
    def steps(self) -> torch.Tensor:
        """(teams, agents, 3, 3): its columns lead to the next sample."""
        return to_tensor(self.axes * self.spacings[:, None, None, None], self.levels[0].picture.device)

    def patches(self, size: int, teams: int | None = None) -> torch.Tensor:
        """(teams, agents, frames, z, y, x)"""
        trails = to_tensor(self.trails[:teams], self.steps.device)
        return sample_states(self.levels[:teams], trails, self.steps[:teams], size)


class Environment:
    def __init__(self, architecture: QNetworkSpec, examples: Sequence[Example], augmentation: Augmentation) -> None:
        self.architecture, self.examples, self.augmentation = architecture, examples, augmentation

    def first_states(self, count: int, rng: np.random.Generator, scale: int | None = None) -> np.ndarray:
        """Random states from which episodes start.

        Args:
            count: How many.
            rng: The source of randomness.
            scale: The index of their spacing; by default, a random one for each.
        """
        scales = rng.integers(len(self.architecture.spacings), size=count) if scale is None else np.full(count, scale)
        pairs = zip(rng.integers(len(self.examples), size=count).tolist(), scales.tolist(), strict=True)
        states = [(index, each, self._start(self.examples[index], each, rng)[:, None]) for index, each in pairs]
        return np.array(states, state_dtype(self.architecture))

    def _start(self, example: Example, scale: int, rng: np.random.Generator) -> np.ndarray:
        """Around the search's start at the coarsest scale, else a few steps from the landmarks."""
        scatter = rng.normal(size=example.starts.shape)
        if scale == 0:
            return example.starts + self.augmentation.start * scatter
        own = example.reachable & (rng.random(len(scatter)) >= self.augmentation.wrong_start_fraction)
        others = example.positions[example.reachable] if example.reachable.any() else example.starts
        near = np.where(own[:, None], example.positions, rng.choice(others, len(own)))
        return near + scatter * rng.uniform(0.5, 4, size=(len(near), 1)) * self.architecture.spacings[scale]

    def augment(self, states: np.ndarray, rng: np.random.Generator, replayed: bool = False) -> AugmentedStates:
        """Rotates, zooms and mirrors each state's view at random.

        Args:
            states: Of `state_dtype`.
            rng: The source of randomness.
            replayed: Also shifts the positions a little, and flips a few states.
        """
        teams, agents = len(states["trails"]), len(self.architecture.landmarks)
        examples = [self.examples[index] for index in states["example"]]
        spacings = np.array(self.architecture.spacings)[states["scale"]]
        mirrored = (rng.random(teams) < 0.5) & self.augmentation.mirror
        order = np.where(mirrored[:, None], np.array(mirrored_rows(self.architecture.landmarks)), np.arange(agents))

        axes = np.array([example.axes for example in examples])
        axes = axes @ rotation(rng.normal(size=(teams, 3)) * self.augmentation.turn)
        axes = axes * rng.uniform(*self.augmentation.size, size=(teams, 1, 1))
        axes = np.where(mirrored[:, None, None], axes @ MIRROR, axes)
        flipped = rng.random(teams) < self.augmentation.flipped_fraction * replayed
        axes = np.where(flipped[:, None, None], axes * rng.choice(FLIPS, teams)[:, None], axes)
        strain = np.eye(3) + rng.normal(scale=0.045, size=(teams, agents, 3, 3))

        trails = np.take_along_axis(states["trails"], order[..., None, None], axis=1)
        trails = trails + rng.normal(size=(teams, agents, 1, 3)) * JITTER * replayed * spacings[:, None, None, None]
        return AugmentedStates(examples, states["scale"], spacings, order, trails, axes[:, None] @ strain, flipped)
