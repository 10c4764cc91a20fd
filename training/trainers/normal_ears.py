"""The two-step training that the ear agents and the autoencoder share."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from tqdm import tqdm

from innerear.agents.ear import REACH
from innerear.core.geometry import present, transform
from innerear.networks.sampler import Pyramid, Window, build_pyramid
from innerear.scan.volume import Volume

from ..settings.recipe import Schedule
from ..stages import Stage
from ..synthesis.datasets import EarCase, normal_ear
from ..synthesis.requests import ear_requests, with_real_hosts
from .checkpoints import Trainer, finished, load_best, train
from .environment import Example
from .growing_dataset import GrowingDataset
from .training_run import TrainingRun


@dataclass(frozen=True)
class LoadedEar:
    """An ear's image pyramid on the device, with its landmarks or those of a user's own set."""

    pyramid: Pyramid
    frame: np.ndarray
    landmarks: np.ndarray
    labelled: np.ndarray
    reachable: np.ndarray
    patients: set[str]  # whose scans it was made from
    scanned: Volume | None  # as in `EarCase`

    @classmethod
    def of(cls, ear: EarCase, pyramid: Pyramid) -> "LoadedEar":
        labelled = present(ear.landmarks) if ear.labelled is None else ear.labelled
        reachable, patients = ear.scan.contains(ear.landmarks, -3), {key for key in (ear.patient, ear.host) if key}
        return cls(pyramid, ear.frame, ear.landmarks, labelled, reachable, patients, ear.scanned)

    def example(self, mean_positions: np.ndarray) -> Example:
        starts = transform(self.frame, mean_positions)
        return Example(self.pyramid, self.landmarks, self.labelled, starts, self.frame[:3, :3], self.reachable)


def train_on_normal_ears[Network: torch.nn.Module, Item](
    run: TrainingRun,
    stage: Stage,
    network: Network,
    *,
    spacings: Sequence[float],
    window: Window,
    prepare: Callable[[LoadedEar], Item],
    trainer: Callable[[Network, Sequence[Item], list[LoadedEar], Schedule], Trainer],
    schedule: Schedule,
    tuning: Schedule,
) -> dict[str, Network]:
    """Trains on simulated ears, then tunes a copy with real ears for each fold. Returns the networks by fold.

    Args:
        run: The training run.
        stage: Says which real ears are usable, and names the checkpoints.
        network: With its starting weights.
        spacings: The voxel sizes that the network reads, in mm.
        window: The HU that it reads.
        prepare: Turns an ear into a training example.
        trainer: Makes a trainer from a network, the examples, the validation ears and a schedule.
        schedule: Of the first step.
        tuning: Of the second step.
    """
    base, tuned = run.checkpoint(stage.name), {fold: run.checkpoint(stage.name, fold) for fold in run.folds}
    if not all(finished(checkpoint, tuning) for checkpoint in tuned.values()):
        validation, ears, simulated_count = _normal_ears(run, stage, spacings, window)
        simulated = GrowingDataset(map(prepare, islice(ears, simulated_count)), simulated_count)
        if schedule.updates:
            train(trainer(network, simulated.ready, validation, schedule), schedule, base, simulated)
            load_best(network, base)
        simulated.grow(1)
        real = [(ear.patients, prepare(ear)) for ear in tqdm(ears, "real ears", mininterval=5)]
        for fold, left_out in run.folds.items():
            kept, fraction = [ear for patients, ear in real if not patients & left_out], run.recipe.real_fraction
            repeats = max(1, round(fraction / (1 - fraction) * simulated_count / max(len(kept), 1)))
            train(trainer(deepcopy(network), simulated.ready + repeats * kept, validation, tuning), tuning, tuned[fold])
    return {fold: load_best(deepcopy(network), checkpoint) for fold, checkpoint in tuned.items()}


def _normal_ears(
    run: TrainingRun, stage: Stage, spacings: Sequence[float], window: Window
) -> tuple[list[LoadedEar], Iterator[LoadedEar], int]:
    """The validation ears; the training ears, with the simulated ones first; and how many of those are simulated."""

    def load(ear: EarCase) -> LoadedEar:
        return LoadedEar.of(ear, build_pyramid(ear.scan.crop(ear.frame[:3, 3], REACH), spacings, run.device, window))

    requests = ear_requests(run.recipe.ear.training, run.patients.training, stage.learns_from)
    requests = with_real_hosts(requests, run.patients.training)
    requests.sort(key=lambda request: request.source is not None)
    validation_requests = ear_requests(run.recipe.ear.validation, run.patients.validation, stage.learns_from)
    validation, training = run.make_scans(normal_ear, validation_requests, requests)
    simulated_count = sum(not request.source for request in requests)
    return [load(ear) for _, ear in validation], (load(ear) for _, ear in training), simulated_count
