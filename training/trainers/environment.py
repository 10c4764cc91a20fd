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
from innerear.networks.sampler import WATER, Level, Pyramid

JITTER = 0.3  # steps
UPENDINGS = np.array([(1, -1, 1), (1, 1, -1), (1, -1, -1)])


@dataclass(frozen=True)
class Example:
    pyramid: Pyramid
    places: np.ndarray  # (agents, 3): the landmarks, predicted ones too; NaN where unknown
    labelled: np.ndarray  # (agents,): which of those may train
    mean_positions: np.ndarray  # (agents, 3): where a search would start
    axes: np.ndarray  # the frame that it would use
    reachable: np.ndarray  # (agents,): the place is in or near the field

    @cached_property
    def landmarks(self) -> np.ndarray:
        return np.where(self.labelled[:, None], self.places, np.nan)


@dataclass(frozen=True)
class Augmentation:
    """How far training strays from each example's own frame and starting points."""

    turn: tuple[float, float, float]  # deviation about x, y and z, in degrees
    size: tuple[float, float]  # range of the frame's scale
    start: float  # deviation of a start from home, in mm
    mirror: bool
    strays: float = 0.0  # share of agents that start at another's landmark
    upended: float = 0.0  # share of teams that see the scan back to front or upside down, and must find nothing


@dataclass(frozen=True)
class Jitter:
    """Deviations by which a block's frame is moved."""

    turn: float  # degrees
    strain: float
    shift: float  # mm

    def applied(self, frames: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        moves = np.tile(np.eye(4), (len(frames), 1, 1))
        moves[:, :3, :3] = rotation(rng.normal(scale=self.turn, size=(len(frames), 3)))
        moves[:, :3] += rng.normal(size=(len(frames), 3, 4)) * (*[self.strain] * 3, self.shift)
        return np.array(frames) @ moves


def state_dtype(team: QNetworkSpec) -> np.dtype:
    """A team's state, small enough to replay: patches are sampled anew each time."""
    return np.dtype([("example", "i8"), ("scale", "i8"), ("trails", "f8", (len(team.landmarks), team.frames, 3))])


@dataclass(frozen=True)
class Scenes:
    """Team states with a frame drawn for every agent. Mirrored teams have swapped their twins."""

    examples: list[Example]
    scales: np.ndarray  # (teams,)
    spacings: np.ndarray  # (teams,)
    order: np.ndarray  # (teams, agents): each agent's row in the state
    trails: np.ndarray  # (teams, agents, frames, 3): each agent's last positions, the present one last
    axes: np.ndarray  # (teams, agents, 3, 3)
    upended: np.ndarray  # (teams,)

    def offsets(self) -> np.ndarray:
        """Steps from each agent's place to each landmark: (teams, places, landmarks, 3)."""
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
    def __init__(self, team: QNetworkSpec, examples: Sequence[Example], variety: Augmentation) -> None:
        self.team, self.examples, self.variety = team, examples, variety

    def first_states(self, count: int, rng: np.random.Generator, scale: int | None = None) -> np.ndarray:
        scales = rng.integers(len(self.team.spacings), size=count) if scale is None else np.full(count, scale)
        pairs = zip(rng.integers(len(self.examples), size=count), scales, strict=True)
        states = [(index, each, self._start(self.examples[index], each, rng)[:, None]) for index, each in pairs]
        return np.array(states, state_dtype(self.team))

    def _start(self, example: Example, scale: int, rng: np.random.Generator) -> np.ndarray:
        """Around home at the coarsest scale, else a few steps from the landmarks."""
        scatter = rng.normal(size=example.mean_positions.shape)
        if scale == 0:
            return example.mean_positions + self.variety.start * scatter
        own = example.reachable & (rng.random(len(scatter)) >= self.variety.strays)
        others = example.places[example.reachable] if example.reachable.any() else example.mean_positions
        near = np.where(own[:, None], example.places, rng.choice(others, len(own)))
        return near + scatter * rng.uniform(0.5, 4, size=(len(near), 1)) * self.team.spacings[scale]

    def scenes(self, states: np.ndarray, rng: np.random.Generator, replayed: bool = False) -> Scenes:
        """Draws frames for the states. Replayed ones are also shifted a little, and a few are upended."""
        teams, agents = states["trails"].shape[:2]
        examples = [self.examples[index] for index in states["example"]]
        spacings = np.array(self.team.spacings)[states["scale"]]
        mirrored = np.logical_and(self.variety.mirror, rng.random(teams) < 0.5)
        order = np.where(mirrored[:, None], mirrored_rows(self.team.landmarks), np.arange(agents))

        axes = np.array([example.axes for example in examples])
        axes = axes @ rotation(rng.normal(size=(teams, 3)) * self.variety.turn)
        axes = axes * rng.uniform(*self.variety.size, size=(teams, 1, 1))
        axes = np.where(mirrored[:, None, None], axes @ MIRROR, axes)
        upended = np.less(rng.random(teams), self.variety.upended * replayed)
        axes = np.where(upended[:, None, None], axes * rng.choice(UPENDINGS, teams)[:, None], axes)
        strain = np.eye(3) + rng.normal(scale=0.045, size=(teams, agents, 3, 3))

        trails = np.take_along_axis(states["trails"], order[..., None, None], axis=1)
        trails = trails + rng.normal(size=(teams, agents, 1, 3)) * JITTER * replayed * spacings[:, None, None, None]
        return Scenes(examples, states["scale"], spacings, order, trails, axes[:, None] @ strain, upended)


def vary_intensity(cubes: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Other bone densities, grey offsets and noise for each item along the first axis."""
    ranges, shape = [(0.96, 1.04), (-0.3, 0.3), (0, 0.55)], (len(cubes), *[1] * (cubes.dim() - 1))
    gain, contrast, noise = to_tensor([rng.uniform(*each, shape) for each in ranges], cubes.device)
    varied = torch.addcmul(cubes * gain, (cubes - WATER).clamp_(min=0), contrast)
    return varied.addcmul_(torch.rand_like(cubes).sub_(0.5), noise**2)
