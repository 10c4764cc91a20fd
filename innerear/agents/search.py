"""The multi-scale search. All agents walk in one batch on the network's device; CPU cores share out the runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ..core.geometry import distances
from ..networks.devices import CPU, side_by_side, to_array, to_tensor
from ..networks.q_network import MOVES, QNetwork
from ..networks.sampler import Level, Pyramid, sample

# On a GPU, asking who still walks costs more than a step does.
GPU_STEPS_PER_CHECK = 8
CPU_CHUNK = 48  # patches at a time, which stay in the cache


@dataclass(frozen=True)
class SearchSettings:
    runs: int
    start_scatter: float  # mm; the deviation of each run's start from the expected place
    max_steps: int  # at each scale
    refinements: int  # shifts of less than a step, once the agents rest
    settled: float  # steps; an agent whose next shift would be smaller stays where it is
    refinements_are_states: bool  # whether their Q-values end the agent's history, and so make the score U
    # One such shift after the coarsest scale saves steps at the next. After the others too, it would weaken U.
    shifts_after_coarsest: bool = False

    def starts(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(runs, agents, 3), around each agent's expected place."""
        return expected + rng.normal(scale=self.start_scatter, size=(self.runs, *expected.shape))


@dataclass(frozen=True)
class Search:
    """What the agents did. Each array has the runs and agents after its first axis."""

    estimates: np.ndarray  # (scales, runs, agents, 3): the landmarks as each refined scale places them
    doubts: np.ndarray  # (scales, runs, agents): 0 when every move would lose a whole step, 1 when none would
    q_values: np.ndarray  # (steps, runs, agents, moves): NaN while an agent rests

    @property
    def positions(self) -> np.ndarray:
        return self.estimates[-1]

    @property
    def spreads(self) -> np.ndarray:
        """For each agent, the mean distance in mm of its runs from their median."""
        return distances(self.positions, np.median(self.positions, axis=0)).mean(axis=0)

    @classmethod
    def joined(cls, parts: Sequence["Search"]) -> "Search":
        """Searches with different runs, as one."""
        steps = max(len(part.q_values) for part in parts)
        q_values = [
            np.pad(p.q_values, [(steps - len(p.q_values), 0), *[(0, 0)] * 3], constant_values=np.nan) for p in parts
        ]
        arrays = [part.estimates for part in parts], [part.doubts for part in parts], q_values
        return cls(*(np.concatenate(each, axis=1) for each in arrays))

    def select(self, agents: list[int]) -> "Search":
        return Search(*(array[:, :, agents] for array in (self.estimates, self.doubts, self.q_values)))


def search(
    network: QNetwork,
    settings: SearchSettings,
    pyramid: Pyramid,
    starts: np.ndarray,
    axes: np.ndarray,
    scales: slice = slice(None),
    refined: int = 1,
) -> Search:
    """Walks each agent to its landmark, from coarse scales to fine.

    Args:
        network: The agents.
        settings: When they stop.
        pyramid: The scan, at the scales that are walked.
        starts: (runs, agents, 3), in LPS.
        axes: (runs, 3, 3): the directions in which each run sees and moves, as columns.
        scales: Which of the network's spacings to walk.
        refined: How many of the last scales each give an estimate.
    """

    def some_runs(runs: np.ndarray) -> Search:
        return _search(network, settings, pyramid, starts[runs], axes[runs], scales, refined)

    parts = min(len(starts), torch.get_num_threads() if network.device == CPU else 1)
    return Search.joined(side_by_side(some_runs, np.array_split(np.arange(len(starts)), parts), network.device))


@torch.inference_mode()
def _search(
    network: QNetwork,
    settings: SearchSettings,
    pyramid: Pyramid,
    starts: np.ndarray,
    axes: np.ndarray,
    scales: slice,
    refined: int,
) -> Search:
    positions, directions = to_tensor(starts, network.device), to_tensor(axes, network.device)
    estimates, doubts, q_values = [], [], []
    walked = list(enumerate(network.spec.spacings))[scales]
    for scale, spacing in walked:
        view = _View(network, pyramid[spacing], directions * spacing, scale)
        hands_over = settings.shifts_after_coarsest and scale == 0
        positions, q_history = _walk(view, positions, settings, hands_over)
        q_values += q_history
        if (scale, spacing) in walked[-refined:]:
            estimate, doubt, q_history = _refine(view, positions, settings)
            q_values += q_history if settings.refinements_are_states else []
            estimates.append(estimate)
            doubts.append(doubt)
        elif hands_over:
            positions = positions + view.to_patient(_offsets(view.rewards))
    return Search(*(to_array(torch.stack(each)).astype(float) for each in (estimates, doubts, q_values)))


def recent(trail: Sequence[torch.Tensor], frames: int) -> torch.Tensor:
    """The last positions (..., frames, 3), oldest first. A short trail repeats its start."""
    return torch.stack([trail[max(step, 0)] for step in range(len(trail) - frames, len(trail))], dim=-2)


def sample_states(levels: Sequence[Level], centres: torch.Tensor, steps: torch.Tensor, size: int) -> torch.Tensor:
    """Patches (levels, agents, frames, z, y, x) around `centres` (levels, agents, frames, 3)."""
    each_frames_steps = steps.repeat_interleave(centres.shape[2], dim=1)
    return sample(levels, centres.flatten(1, 2), each_frames_steps, (size,) * 3).unflatten(1, centres.shape[1:3])


class _View:
    """What the agents make of their surroundings at one scale."""

    rewards: torch.Tensor
    q_values: torch.Tensor

    def __init__(self, network: QNetwork, level: Level, steps: torch.Tensor, scale: int) -> None:
        self.network, self.level, self.steps, self.scale = network, level, steps, scale
        spec = network.spec
        self.each_agents_steps = steps.repeat_interleave(len(spec.landmarks), dim=0)
        self.features = torch.zeros(len(self.each_agents_steps), spec.widths[0], device=steps.device)

    def look(self, trail: Sequence[torch.Tensor], moved: torch.Tensor | None = None) -> None:
        """`trail` holds the agents' positions so far. On a CPU, only those that moved sample anew."""
        which = slice(None) if moved is None or moved.is_cuda else moved.flatten()
        centres, steps = recent(trail, self.network.spec.frames).flatten(0, 1)[which], self.each_agents_steps[which]
        chunk = len(centres) if centres.is_cuda else CPU_CHUNK
        if len(centres):
            self.features[which] = torch.cat(list(map(self._encode, centres.split(chunk), steps.split(chunk))))
        self.rewards, next_values = self.network.rate(self.features.unflatten(0, trail[-1].shape[:2]))
        self.q_values = self.network.q_values(self.rewards, next_values)

    def _encode(self, centres: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
        patches = sample_states([self.level], centres[None], steps[None], self.network.spec.patch)[0]
        scales = torch.full((len(patches),), self.scale, device=patches.device)
        if patches.is_cuda or (shows := patches.flatten(1).amax(dim=1) > 0).all():
            return self.network.encode(patches, scales)
        # Agents that have left a small field all see the same emptiness.
        features = self._emptiness.repeat(len(patches), 1)
        if shows.any():
            features[shows] = self.network.encode(patches[shows], scales[shows])
        return features

    @cached_property
    def _emptiness(self) -> torch.Tensor:
        spec = self.network.spec
        return self.network.encode(torch.zeros(1, spec.frames, *[spec.patch] * 3), torch.tensor([self.scale]))

    def to_patient(self, steps: torch.Tensor) -> torch.Tensor:
        return steps @ self.steps.mT


def _walk(
    view: _View, starts: torch.Tensor, settings: SearchSettings, hands_over: bool
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Greedy steps. An agent rests once its best move leads back; or if it `hands_over`, once every move would lose."""
    moves, path = to_tensor(MOVES, starts.device), [torch.zeros_like(starts)]
    walking = torch.ones(starts.shape[:2], dtype=torch.bool, device=starts.device)
    trail, q_history = [], []
    for step in range(1, settings.max_steps + 1):
        trail.append(starts + view.to_patient(path[-1]))
        view.look(trail, walking)
        q_history.append(torch.where(walking[..., None], view.q_values, torch.nan))
        ahead = path[-1] + moves[view.q_values.argmax(dim=-1)]
        walking = walking & ~(torch.stack(path) == ahead).all(dim=-1).any(dim=0)
        if hands_over:
            walking = walking & (view.rewards.amax(dim=-1) > 0)
        if (not starts.is_cuda or step % GPU_STEPS_PER_CHECK == 0) and not walking.any():
            break
        path.append(torch.where(walking[..., None], ahead, path[-1]))
    return trail[-1], q_history


def _refine(
    view: _View, positions: torch.Tensor, settings: SearchSettings
) -> tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]:
    """Shifts each agent to where opposite moves promise the same reward. Also gives the doubts and the Q-values."""
    q_history = []
    for _ in range(settings.refinements):
        offsets = _offsets(view.rewards)
        moved = offsets.norm(dim=-1) >= settings.settled
        positions = positions + view.to_patient(offsets * moved[..., None])
        view.look([positions], moved)
        q_history.append(view.q_values)
    return positions + view.to_patient(_offsets(view.rewards)), 1 + view.rewards.mean(dim=-1), q_history


def _offsets(rewards: torch.Tensor) -> torch.Tensor:
    """Steps to the landmark. At offset p, half the gap between opposite rewards is near p / √(1 + |p|²)."""
    slopes = (rewards[..., :3] - rewards[..., 3:]) / 2
    return slopes / (1 - (slopes**2).sum(dim=-1, keepdim=True)).clamp(min=0.25).sqrt()
