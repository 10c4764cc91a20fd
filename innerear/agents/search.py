"""The multi-scale search. Every agent of every run walks in one batch."""

from dataclasses import dataclass

import numpy as np
import torch

from ..tensors import to_array, to_tensor
from .network import MOVES, QNetwork
from .sampler import Pyramid

MAX_STEPS_PER_SCALE = 40
REFINEMENTS = 2


@dataclass(frozen=True)
class Search:
    """What the agents did. Each array has the runs and agents after its first axis."""

    estimates: np.ndarray  # (scales, runs, agents, 3): the landmarks as each scale places them
    doubts: np.ndarray  # (scales, runs, agents): 0 when every move would lose a whole step, 1 when none would
    q_values: np.ndarray  # (steps, runs, agents, moves): NaN while an agent rests

    @property
    def positions(self) -> np.ndarray:
        return self.estimates[-1]

    def select(self, runs: slice, agents: list[int]) -> "Search":
        return Search(*(array[:, runs][:, :, agents] for array in (self.estimates, self.doubts, self.q_values)))


@torch.inference_mode()
def search(
    network: QNetwork, pyramid: Pyramid, starts: np.ndarray, axes: np.ndarray, scales: slice = slice(None)
) -> Search:
    """Walks from `starts` (runs, agents, 3). Each run sees and moves along its own `axes` (runs, 3, 3)."""
    positions = starts
    estimates, doubts, q_values = [], [], []
    for scale in range(len(network.team.spacings))[scales]:
        view = _View(network, pyramid, axes, scale)
        positions, q_history = _walk(view, positions)
        estimate, doubt = _refine(view, positions)
        q_values += q_history
        estimates.append(estimate)
        doubts.append(doubt)
    return Search(np.array(estimates), np.array(doubts), np.array(q_values))


class _View:
    """What the agents make of their surroundings at one scale."""

    rewards: np.ndarray
    q_values: np.ndarray

    def __init__(self, network: QNetwork, pyramid: Pyramid, axes: np.ndarray, scale: int) -> None:
        self.network, self.pyramid, self.axes, self.scale = network, pyramid, axes, scale
        team = network.team
        self.spacing = team.spacings[scale]
        self.features = torch.zeros(len(axes), len(team.landmarks), team.widths[0], device=pyramid.device)

    def look(self, positions: np.ndarray, moved: np.ndarray) -> None:
        """Samples only for agents that moved; the others still take part in the messages."""
        runs, agents = moved.nonzero()
        patches = self.pyramid.sample(positions[moved], self.axes[runs], self.spacing, self.network.team.patch)
        scales = torch.full((len(patches),), self.scale, device=patches.device)
        where = tuple(to_tensor(index, patches.device, np.int64) for index in (runs, agents))
        self.features[where] = self.network.encode(patches, scales)
        rewards, next_values = self.network.rate(self.features)
        self.rewards = to_array(rewards)
        self.q_values = to_array(self.network.q_values(rewards, next_values))

    def to_patient(self, steps: np.ndarray) -> np.ndarray:
        return steps @ self.axes.transpose(0, 2, 1) * self.spacing


def _walk(view: _View, starts: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Greedy steps. An agent rests once its best move leads to where it has been before."""
    path = [np.zeros_like(starts)]
    walking = np.ones(starts.shape[:2], dtype=bool)
    q_history = []
    for _ in range(MAX_STEPS_PER_SCALE):
        positions = starts + view.to_patient(path[-1])
        view.look(positions, walking)
        q_history.append(np.where(walking[..., None], view.q_values, np.nan))
        ahead = path[-1] + MOVES[view.q_values.argmax(axis=-1)]
        walking &= ~(np.array(path) == ahead).all(axis=-1).any(axis=0)
        if not walking.any():
            break
        path.append(np.where(walking[..., None], ahead, path[-1]))
    return positions, q_history


def _refine(view: _View, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shifts each agent to where opposite moves promise the same reward."""
    for _ in range(REFINEMENTS):
        positions = positions + view.to_patient(_offsets(view.rewards))
        view.look(positions, np.ones(positions.shape[:2], dtype=bool))
    return positions + view.to_patient(_offsets(view.rewards)), 1 + view.rewards.mean(axis=-1)


def _offsets(rewards: np.ndarray) -> np.ndarray:
    """Steps to the landmark. At offset p, half the gap between opposite rewards is near p / √(1 + |p|²)."""
    slopes = (rewards[..., :3] - rewards[..., 3:]) / 2
    return slopes / np.sqrt(np.maximum(1 - (slopes**2).sum(axis=-1, keepdims=True), 0.25))
