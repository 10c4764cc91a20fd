"""Trains the autoencoder on normal ears."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from innerear.anomaly.examination import labyrinth_frame, labyrinth_weights
from innerear.networks.autoencoder import CENTRE, SIZE, Autoencoder, bone_window
from innerear.networks.devices import to_tensor
from innerear.networks.sampler import Level

from .checkpoints import Trainer
from .environment import Jitter, vary_intensity
from .precision import mixed_precision

PERIPHERY = 0.1  # the loss's weight away from the labyrinth, where air cells would use up the latent
JITTER = Jitter(turn=1.2, strain=0.015, shift=0.12)  # as far off as the agents' landmarks leave the frame

# An image, and the frame of the block to take from it.
Placed = tuple[Level, np.ndarray]


def place_cube(level: Level, frame: np.ndarray, landmarks: np.ndarray, mean_positions: np.ndarray) -> Placed:
    return level, labyrinth_frame(frame, mean_positions, landmarks) @ CENTRE


class AutoencoderTrainer(Trainer):
    network: Autoencoder

    def __init__(
        self,
        network: Autoencoder,
        ears: Sequence[Placed],
        unseen: Sequence[Placed],
        mean_positions: np.ndarray,
        batch: int,
    ) -> None:
        self.network, self.ears, self.batch = network, ears, batch
        levels, frames = zip(*unseen, strict=True)
        self.unseen = bone_window(network.sample(levels, frames))
        self.device = self.unseen.device
        finer = np.ones((network.design.size // SIZE,) * 3)
        self.weights = to_tensor(np.kron(labyrinth_weights(mean_positions).clip(PERIPHERY), finer), self.device)

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        drawn = (self.ears[index] for index in rng.integers(len(self.ears), size=self.batch))
        levels, frames = zip(*drawn, strict=True)
        cubes = self.network.sample(levels, JITTER.applied(frames, rng))
        self.network.train()
        with mixed_precision(self.device):
            return self._error(bone_window(vary_intensity(cubes, rng)))

    @torch.no_grad()
    def validation_error(self) -> float:
        return float(torch.stack([self._error(cube) for cube in self.unseen.split(1)]).mean().sqrt())

    def _error(self, cubes: torch.Tensor) -> torch.Tensor:
        errors = functional.mse_loss(self.network(cubes), cubes, reduction="none")
        return (errors.mean(dim=0) * self.weights).mean() / self.weights.mean()
