"""Trains the autoencoder on normal ears."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from innerear.anomaly.examination import labyrinth_frame, labyrinth_weights
from innerear.networks.autoencoder import CENTRE, SIZE, Autoencoder, bone_window
from innerear.networks.devices import to_tensor
from innerear.networks.sampler import Level

from ..settings.recipe import Schedule
from ..stages import Stage
from .augmentation import Jitter, vary_intensity
from .checkpoints import Trainer
from .normal_ears import LoadedEar, train_on_normal_ears
from .precision import mixed_precision
from .training_run import TrainingRun

PERIPHERY_WEIGHT = 0.1  # in the loss, away from the labyrinth, where air cells would use up the latent
JITTER = Jitter(turn=1.2, strain=0.015, shift=0.12)  # the error of a frame fitted to the agents' landmarks

# An image, and the frame of the block to take from it.
CubeSource = tuple[Level, np.ndarray]


def train_autoencoder(run: TrainingRun, stage: Stage) -> dict[str, Autoencoder]:
    """The trainer of `stage`, as `Stage.train` calls it. One network per cross-validation fold."""
    architecture = run.recipe.autoencoder_architecture

    def cube(ear: LoadedEar) -> CubeSource:
        return ear.pyramid[architecture.spacing], labyrinth_frame(ear.frame, run.mean_positions, ear.landmarks) @ CENTRE

    def trainer(
        network: Autoencoder, ears: Sequence[CubeSource], validation: list[LoadedEar], schedule: Schedule
    ) -> Trainer:
        return AutoencoderTrainer(network, ears, list(map(cube, validation)), run.mean_positions, schedule.batch)

    return train_on_normal_ears(
        run,
        stage,
        run.starting_network(run.old.ear.autoencoder, lambda: Autoencoder(architecture)),
        spacings=[architecture.spacing],
        prepare=cube,
        trainer=trainer,
        schedule=run.recipe.autoencoder,
        tuning=run.recipe.autoencoder_tuning,
    )


class AutoencoderTrainer(Trainer):
    network: Autoencoder

    def __init__(
        self,
        network: Autoencoder,
        ears: Sequence[CubeSource],
        validation: Sequence[CubeSource],
        mean_positions: np.ndarray,
        batch: int,
    ) -> None:
        self.network, self.ears, self.batch = network, ears, batch
        levels, frames = zip(*validation, strict=True)
        self.validation = bone_window(network.sample(levels, frames))
        self.device = self.validation.device
        finer = np.ones((network.design.size // SIZE,) * 3)
        self.weights = to_tensor(np.kron(labyrinth_weights(mean_positions).clip(PERIPHERY_WEIGHT), finer), self.device)

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        chosen = (self.ears[index] for index in rng.integers(len(self.ears), size=self.batch))
        levels, frames = zip(*chosen, strict=True)
        cubes = self.network.sample(levels, JITTER.applied(frames, rng))
        self.network.train()
        with mixed_precision(self.device):
            return self._error(bone_window(vary_intensity(cubes, rng)))

    @torch.no_grad()
    def validation_error(self) -> float:
        return float(torch.stack([self._error(cube) for cube in self.validation.split(1)]).mean().sqrt())

    def _error(self, cubes: torch.Tensor) -> torch.Tensor:
        errors = functional.mse_loss(self.network(cubes), cubes, reduction="none")
        return (errors.mean(dim=0) * self.weights).mean() / self.weights.mean()
