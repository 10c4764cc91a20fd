"""Trains the autoencoder on normal ears."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from innerear.anomaly.reconstruction import Reconstructor, nearest_landmarks
from innerear.catalogue.landmarks import EAR, reordered
from innerear.networks.autoencoder import Autoencoder
from innerear.networks.devices import to_tensor
from innerear.networks.sampler import Level

from ..settings.recipe import Schedule
from ..stages import Stage
from .augmentation import Jitter, scanned_level, scanned_masks, vary_intensity
from .checkpoints import Trainer
from .normal_ears import LoadedEar, train_on_normal_ears
from .precision import mixed_precision
from .training_run import TrainingRun

LOSS_FADE = (3.5, 5.5)  # mm from the nearest scored landmark, between which a voxel's weight falls
PERIPHERY_WEIGHT = 0.1  # in the loss, away from the labyrinth, where air cells would use up the latent
JITTER = Jitter(turn=1.2, strain=0.015, shift=0.12)  # the error of a frame fitted to the agents' landmarks

# An image, the frame of the block to take from it, and the mask of what was scanned.
CubeSource = tuple[Level, np.ndarray, Level | None]


def train_autoencoder(run: TrainingRun, stage: Stage) -> dict[str, Reconstructor]:
    """The trainer of `stage`, as `Stage.train` calls it. One network per cross-validation fold."""
    architecture, agents = run.recipe.autoencoder_architecture, run.ear_agents
    block = architecture.block()

    def cube(ear: LoadedEar) -> CubeSource:
        aligned = agents.aligned(ear.frame, reordered(ear.landmarks, EAR, agents.names))
        return ear.pyramid[block.spacing], aligned @ block.placement, scanned_level(ear.scanned, run.device)

    def trainer(
        network: Autoencoder, ears: Sequence[CubeSource], validation: list[LoadedEar], schedule: Schedule
    ) -> Trainer:
        return AutoencoderTrainer(network, ears, list(map(cube, validation)), agents.mean_labyrinth, schedule.batch)

    networks = train_on_normal_ears(
        run,
        stage,
        run.starting_network(run.old.autoencoder.network, lambda: Autoencoder(architecture)),
        spacings=[block.spacing],
        window=architecture.window,
        prepare=cube,
        trainer=trainer,
        schedule=run.recipe.autoencoder,
        tuning=run.recipe.autoencoder_tuning,
    )
    return {fold: replace(run.old.autoencoder, network=network) for fold, network in networks.items()}


class AutoencoderTrainer(Trainer):
    network: Autoencoder

    def __init__(
        self,
        network: Autoencoder,
        ears: Sequence[CubeSource],
        validation: Sequence[CubeSource],
        mean_labyrinth: np.ndarray,
        batch: int,
    ) -> None:
        self.network, self.ears, self.batch, self.block = network, ears, batch, network.spec.block()
        levels, frames, scanned = zip(*validation, strict=True)
        self.validation = network.normalised(self.block.sample(levels, frames))
        self.validation_masks = scanned_masks(self.block, scanned, np.array(frames), self.validation)
        self.device = self.validation.device
        weights = np.interp(nearest_landmarks(self.block, mean_labyrinth)[1], LOSS_FADE, (1, 0))
        self.weights = to_tensor(weights.clip(PERIPHERY_WEIGHT), self.device)

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        chosen = (self.ears[index] for index in rng.integers(len(self.ears), size=self.batch).tolist())
        levels, frames, scanned = zip(*chosen, strict=True)
        cubes = self.block.sample(levels, jittered := JITTER.applied(frames, rng))
        masks = scanned_masks(self.block, scanned, jittered, cubes)
        self.network.train()
        with mixed_precision(self.device):
            return self._error(self.network.normalised(vary_intensity(cubes, rng)), masks)

    @torch.no_grad()
    def validation_error(self) -> float:
        return float(
            torch.stack([*map(self._error, self.validation.split(1), self.validation_masks.split(1))]).mean().sqrt()
        )

    def _error(self, cubes: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        errors = functional.mse_loss(self.network(cubes), cubes, reduction="none")
        weights = self.weights * masks
        return (errors * weights).mean() / weights.mean()
