"""Deep Q-learning for a team of agents.

A move's outcome is known without making it, so one state teaches all six moves, to every agent
whose landmark is in the patch.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from innerear.agents.search import recent, sample_states
from innerear.core.geometry import distances
from innerear.networks.devices import to_array, to_tensor
from innerear.networks.q_network import MOVES, QNetwork

from ..settings.recipe import DqnSettings
from .augmentation import vary_intensity
from .checkpoints import Trainer
from .environment import AugmentedStates, Environment
from .precision import mixed_precision

EXPLORE_EVERY = 12  # updates; only then does the host wait for a GPU


class DqnTrainer(Trainer):
    network: QNetwork

    def __init__(
        self,
        network: QNetwork,
        environment: Environment,
        settings: DqnSettings,
        batch: int,
        validate: Callable[[QNetwork], float],
    ) -> None:
        self.network, self.environment, self.settings, self.validate = network, environment, settings, validate
        self.device, self.batch = network.device, batch
        self.target = copy.deepcopy(network).eval()
        # Replay begins full of first states, so that early batches are as varied as late ones.
        self.replay = environment.first_states(settings.replay, np.random.default_rng(0))

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        if update % self.settings.target_refresh == 0:
            self.target.load_state_dict(self.network.state_dict())
        if update % EXPLORE_EVERY == 0:
            visited = self._explore(max(0.1, 1 - 0.9 * update / self.settings.exploration), rng)
            self.replay[rng.integers(len(self.replay), size=len(visited))] = visited
        fresh = self.environment.first_states(int(self.settings.fresh * self.batch), rng)
        states = np.concatenate([rng.choice(self.replay, self.batch - len(fresh)), fresh])
        return self._bellman_loss(self.environment.augment(states, rng, replayed=True), rng)

    def validation_error(self) -> float:
        return self.validate(self.network)

    def _explore(self, epsilon: float, rng: np.random.Generator) -> np.ndarray:
        """The states of some episodes. Each ends once every agent has been within a step of its landmark."""
        scale = int(rng.integers(len(self.network.spec.spacings)))
        first = self.environment.first_states(self.settings.episodes, rng, scale)
        augmented = self.environment.augment(first, rng)
        trails = self._walk(augmented, self.settings.episode_steps[scale > 0], epsilon, rng)
        states = np.tile(first, (len(trails), 1))
        np.put_along_axis(states["trails"], augmented.order[None, ..., None, None], trails, axis=2)

        remaining = distances(
            states["trails"][..., -1, :], np.array([example.positions for example in augmented.examples])
        )
        arrived = (remaining <= augmented.spacings[:, None]) | ~np.array([e.reachable for e in augmented.examples])
        return states[~np.logical_or.accumulate(arrived).all(axis=-1)]

    @torch.no_grad()
    def _walk(self, augmented: AugmentedStates, steps: int, epsilon: float, rng: np.random.Generator) -> np.ndarray:
        """ε-greedy steps, all on the device: the trails after each, (steps, teams, agents, frames, 3)."""
        network, spec, shape = self.network.eval(), self.network.spec, (steps, *augmented.order.shape)
        chosen = np.where(rng.random(shape) < epsilon, rng.integers(len(MOVES), size=shape), -1)
        moves, path = to_tensor(MOVES, self.device), [to_tensor(augmented.trails[:, :, -1], self.device)]
        trails = [recent(path, spec.frames)]
        for by_chance in to_tensor(chosen, self.device, np.int64):
            with mixed_precision(self.device):
                patches = sample_states(augmented.levels, trails[-1], augmented.steps, spec.patch)
                greedy = network.q_values(*network.rate(self._encode(network, patches, augmented.scales))).argmax(
                    dim=-1
                )
            path.append(
                path[-1] + (augmented.steps @ moves[torch.where(by_chance < 0, greedy, by_chance), :, None])[..., 0]
            )
            trails.append(recent(path, spec.frames))
        return to_array(torch.stack(trails[1:]))

    def _bellman_loss(self, augmented: AugmentedStates, rng: np.random.Generator) -> torch.Tensor:
        """Q should be the reward plus the target network's discounted value; each part has its own term."""
        network, spec, bootstrapped = (
            self.network.train(),
            self.network.spec,
            min(self.settings.bootstrapped, self.batch),
        )
        offsets = augmented.offsets()
        weights = to_tensor(_loss_weights(offsets, spec.patch), self.device)[..., None]
        rewards, ends = move_outcomes(to_tensor(np.nan_to_num(offsets), self.device))
        # In a flipped view no move has a reward, so the agents learn to doubt a scan with a wrong orientation.
        flipped = to_tensor(augmented.flipped[:, None, None, None], self.device, bool)
        rewards, ends = rewards.masked_fill(flipped, 0), ends | flipped

        with mixed_precision(self.device):
            patches = vary_intensity(augmented.patches(spec.patch).flatten(0, 1), rng).unflatten(0, offsets.shape[:2])
            expected_rewards, expected_values = network.rate_everywhere(
                self._encode(network, patches, augmented.scales)
            )
            next_values = self._next_values(augmented, bootstrapped).masked_fill(ends[:bootstrapped], 0)

        reward_errors = functional.smooth_l1_loss(expected_rewards, rewards, reduction="none", beta=0.3)
        value_errors = functional.smooth_l1_loss(expected_values[:bootstrapped], next_values, reduction="none")
        value_loss = (value_errors * weights[:bootstrapped]).sum() / weights[:bootstrapped].sum().clamp(min=1)
        return (reward_errors * weights).sum() / weights.sum().clamp(min=1) + 0.3 * (1 - spec.discount) * value_loss

    @torch.no_grad()
    def _next_values(self, augmented: AugmentedStates, teams: int) -> torch.Tensor:
        """The target network's best Q after each move: (teams, patches, agents, moves)."""
        size = self.target.spec.patch
        # A step is one sample long, so the next patches are crops of a slightly larger one.
        around = augmented.patches(size + 2, teams)
        newest, kept = around[:, :, -1:], around[:, :, 1:, 1:-1, 1:-1, 1:-1]
        crops = (newest[..., z : z + size, y : y + size, x : x + size] for x, y, z in MOVES.astype(int) + 1)
        moved = [torch.cat([kept, crop], dim=2) for crop in crops]
        features = self._encode(self.target, torch.cat(moved), np.tile(augmented.scales[:teams], len(MOVES)))
        best = self.target.q_values(*self.target.rate_everywhere(features)).amax(dim=-1)
        return best.unflatten(0, (len(MOVES), teams)).movedim(0, -1)

    def _encode(self, network: QNetwork, patches: torch.Tensor, scales: np.ndarray) -> torch.Tensor:
        teams, agents = patches.shape[:2]
        each_scale = to_tensor(scales.repeat(agents), self.device, np.int64)
        return network.encode(patches.flatten(0, 1), each_scale).unflatten(0, (teams, agents))

    def state(self) -> dict[str, Any]:
        return {"target": self.target.state_dict(), "replay": to_tensor(self.replay.view(np.uint8), dtype=np.uint8)}

    def restore(self, state: dict[str, Any]) -> None:
        self.target.load_state_dict(state["target"])
        self.replay.view(np.uint8)[...] = to_array(state["replay"])


def move_outcomes(offsets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """For landmarks `offsets` steps away: how much closer each move gets, and whether it ends the episode."""
    after = (offsets[..., None, :] - to_tensor(MOVES, offsets.device)).norm(dim=-1)
    return offsets.norm(dim=-1, keepdim=True) - after, after <= 1


def _loss_weights(offsets: np.ndarray, patch: int) -> np.ndarray:
    """Loss weights per patch: 1 for its own agent, and up to 1 split among others whose landmark it shows."""
    own = np.eye(offsets.shape[1], dtype=bool)
    others = (np.abs(offsets).max(axis=-1) < patch / 2) & ~own
    return (own & ~np.isnan(offsets[..., 0])) + others / np.maximum(others.sum(axis=-1, keepdims=True), 3)
