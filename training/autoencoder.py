"""Trains the autoencoder on normal ears."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from innerear.anomaly.autoencoder import Autoencoder, bone_window, sample_cube
from innerear.anomaly.calibration import labyrinth_weights
from innerear.anomaly.examination import ear_pyramid, labyrinth_frame
from innerear.geometry import affine_of, rotation
from innerear.tensors import to_tensor

from .checkpoints import Schedule, Trainer, mixed_precision, train
from .datasets import EarCase
from .environment import vary_intensity

BATCH = 8
PERIPHERY = 0.15  # the loss's weight away from the labyrinth, where air cells would use up the latent


class AutoencoderTrainer(Trainer):
    network: Autoencoder

    def __init__(
        self, ears: Sequence[EarCase], unseen: Sequence[EarCase], homes: np.ndarray, device: torch.device
    ) -> None:
        self.device = device
        self.ears, unseen_ears = (
            [(ear_pyramid(e.scan, e.frame, (), device), labyrinth_frame(e.frame, homes, e.landmarks)) for e in group]
            for group in (ears, unseen)
        )
        self.unseen = bone_window(torch.cat([sample_cube(*ear) for ear in unseen_ears]))
        self.weights = to_tensor(labyrinth_weights(homes).clip(PERIPHERY), device)
        self.network = Autoencoder().to(device)
        for ear in self.ears:
            self.network.mean += bone_window(sample_cube(*ear))[0] / len(self.ears)

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        cubes = torch.cat([self._jittered(index, rng) for index in rng.integers(len(self.ears), size=BATCH)])
        self.network.train()
        with mixed_precision(self.device):
            return self._error(bone_window(vary_intensity(cubes, rng)))

    @torch.no_grad()
    def validation_error(self) -> float:
        return float(self._error(self.unseen).sqrt())

    def _jittered(self, index: int, rng: np.random.Generator) -> torch.Tensor:
        """As far off as the agents' landmarks leave the frame, and a little stretched."""
        pyramid, frame = self.ears[index]
        linear = rotation(rng.normal(scale=1.5, size=3)) + rng.normal(scale=0.02, size=(3, 3))
        return sample_cube(pyramid, frame @ affine_of(linear, rng.normal(scale=0.15, size=3)))

    def _error(self, cubes: torch.Tensor) -> torch.Tensor:
        return ((self.network(cubes) - cubes) ** 2 * self.weights).mean() / self.weights.mean()


def train_autoencoder(
    schedule: Schedule,
    ears: Sequence[EarCase],
    unseen: Sequence[EarCase],
    homes: np.ndarray,
    checkpoint: Path,
    device: torch.device,
) -> None:
    torch.manual_seed(schedule.seed)
    train(AutoencoderTrainer(ears, unseen, homes, device), schedule, checkpoint)
