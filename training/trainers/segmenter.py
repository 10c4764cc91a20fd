"""Trains the segmenter on ears with an outline, normal and malformed."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from innerear.bundle.bundle import SegmenterModel
from innerear.catalogue.structures import LABYRINTH, Structure
from innerear.core.errors import InputError
from innerear.networks.block import Block
from innerear.networks.devices import to_tensor
from innerear.networks.sampler import Level, build_pyramid
from innerear.networks.segmenter import Segmenter, SegmenterSpec

from ..settings.recipe import SegmenterRecipe
from ..stages import Stage
from ..synthesis.datasets import EarCase, any_ear, any_or_filled_ear
from ..synthesis.requests import ScanRequest, ear_requests
from .augmentation import Jitter, scanned_level, scanned_masks, vary_intensity
from .checkpoints import Trainer, finished, load_best, train
from .growing_dataset import GrowingDataset
from .precision import mixed_precision
from .training_run import ALL_PATIENTS, TrainingRun

# Larger than the error of the head agents' frame. The strain stands in for shapes that the simulator lacks.
JITTER = Jitter(turn=6, strain=0.035, shift=0.7)


@dataclass(frozen=True)
class OutlinedEar:
    image: Level
    structures: Level
    frame: np.ndarray  # of the segmenter's box
    patient: str | None  # None if simulated. A labelled case outlines the labyrinth alone.
    one_label: bool  # as in `EarCase`, like the next
    scanned: Level | None

    @classmethod
    def of(cls, ear: EarCase, spec: SegmenterSpec, device: torch.device) -> "OutlinedEar":
        assert ear.structures is not None
        labels = Level.of(to_tensor(ear.structures.voxels, device, np.uint8), ear.structures.affine)
        image = build_pyramid(ear.scan, [spec.block.spacing], device, spec.window)[spec.block.spacing]
        return cls(
            image,
            labels,
            ear.frame @ spec.block.placement,
            ear.patient,
            ear.one_label,
            scanned_level(ear.scanned, device),
        )


@dataclass
class SegmenterTrainer(Trainer):
    network: Segmenter
    ears: Sequence[OutlinedEar]
    validation: Sequence[OutlinedEar]
    batch: int
    # The update from which batch normalisation is frozen. Small batches have other statistics than inference uses.
    frozen_from: int

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        ears = [self.ears[index] for index in rng.integers(len(self.ears), size=self.batch)]
        block, frames = self.network.spec.block, JITTER.applied([ear.frame for ear in ears], rng)
        boxes, labels = _sample(block, ears, frames)
        masks = scanned_masks(block, [ear.scanned for ear in ears], frames, boxes)
        self.network.train(update < self.frozen_from)
        with mixed_precision(boxes.device):
            logits = self.network(vary_intensity(boxes, rng)).contiguous()
        # What was not scanned becomes background with no probability, which neither term counts.
        probabilities, labels = (
            logits.softmax(dim=1) * masks[:, None],
            (_completed(labels, logits, ears) * masks).long(),
        )
        of_true_class = probabilities.gather(1, labels[:, None])
        dice = _dice(_sums(of_true_class, labels), probabilities.sum(dim=(0, 2, 3, 4)), labels)
        return -10 * ((of_true_class[:, 0] + 1e-30).log() * masks).mean() + 1 - dice.mean()

    @torch.no_grad()
    def validation_error(self) -> float:
        """1 less the mean Dice over the structures that are outlined."""
        samples = (_sample(self.network.spec.block, [ear], ear.frame[None]) for ear in self.validation)
        pairs = [(self.network(boxes).argmax(dim=1), labels) for boxes, labels in samples]
        found, labels = (torch.cat(each).long() for each in zip(*pairs, strict=True))
        dice = _dice(_sums(found == labels, labels), _sums(torch.ones_like(found), found), labels)
        return 1 - float(dice[: len(LABYRINTH) if self.validation[0].patient else None].mean())


def train_segmenter(run: TrainingRun, stage: Stage) -> dict[str, SegmenterModel]:
    """The trainer of `stage`, as `Stage.train` calls it. Tuning adds real outlines, and artificial aplasias."""
    network = run.starting_network(run.old.segmenter.network, lambda: Segmenter(SegmenterSpec()))
    if network.spec.outputs != SegmenterSpec().outputs:
        raise InputError("This segmenter has other structures than this version of InnerEar. Use --preset quick.")

    def examples(
        make: Callable[[ScanRequest], EarCase], recipe: SegmenterRecipe
    ) -> tuple[list[OutlinedEar], Iterator[OutlinedEar], int]:
        requests = ear_requests(recipe.training, run.patients.training, stage.learns_from)
        validation_requests = ear_requests(recipe.validation, run.patients.validation, stage.learns_from)
        validation, training = run.make_scans(make, validation_requests, requests)
        load = partial(OutlinedEar.of, spec=network.spec, device=run.device)
        return [load(ear) for _, ear in validation], (load(ear) for _, ear in training), len(requests)

    first, checkpoint = run.recipe.labyrinth, run.checkpoint(stage.name)
    if updates := first.schedule.updates:
        if not finished(checkpoint, first.schedule):
            validation, ears, count = examples(any_ear, replace(first, training=replace(first.training, real=0)))
            dataset = GrowingDataset(ears, count)
            trainer = SegmenterTrainer(network, dataset.ready, validation, first.schedule.batch, round(0.8 * updates))
            train(trainer, first.schedule, checkpoint, dataset)
        load_best(network, checkpoint)

    # A fold that leaves out nobody whose outline trains has the same network as the new bundle.
    tuning = run.recipe.labyrinth_tuning
    outlined = {case.key for case in run.patients.only(stage.learns_from).training if tuning.training.real}
    own = {fold: fold if left_out & outlined else ALL_PATIENTS for fold, left_out in run.folds.items()}
    tuned = {fold: run.checkpoint(stage.name, fold) for fold in own.values()}
    if not all(finished(each, tuning.schedule) for each in tuned.values()):
        validation, ears, _ = examples(any_or_filled_ear, tuning)
        every = list(ears)
        for fold, each in tuned.items():
            kept = [ear for ear in every if ear.patient not in run.folds[fold]]
            train(
                SegmenterTrainer(deepcopy(network), kept, validation, tuning.schedule.batch, 0), tuning.schedule, each
            )
    return {fold: replace(run.old.segmenter, network=load_best(deepcopy(network), tuned[own[fold]])) for fold in own}


def _sample(block: Block, ears: Sequence[OutlinedEar], frames: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    boxes = block.sample([ear.image for ear in ears], frames)
    return boxes, block.sample([ear.structures for ear in ears], frames, "nearest")


def _completed(labels: torch.Tensor, logits: torch.Tensor, ears: Sequence[OutlinedEar]) -> torch.Tensor:
    """Where a real outline allows several classes, the network's best of those serves as the label."""
    labyrinth = torch.isin(torch.arange(len(Structure)), torch.tensor(LABYRINTH)).to(logits.device)[:, None, None, None]
    for own, own_logits, ear in zip(labels, logits.detach(), ears, strict=True):
        outlined = own != Structure.NONE
        if ear.one_label:
            own[outlined] = own_logits.masked_fill(~labyrinth, -torch.inf).argmax(dim=0)[outlined].to(own.dtype)
        if ear.patient:
            own += ~outlined * own_logits.masked_fill(labyrinth, -torch.inf).argmax(dim=0)
    return labels


def _sums(values: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Sums the values in each structure, slice by slice first: one float32 cannot count millions of voxels."""
    rows = labels.flatten(0, 1).flatten(1)
    sums = torch.zeros(len(rows), len(Structure), device=labels.device)
    return sums.scatter_add(1, rows, values.reshape(rows.shape).float()).sum(dim=0)


def _dice(overlap: torch.Tensor, found: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Each structure's Dice over the whole batch, from its overlap with the labels and its predicted size."""
    return ((2 * overlap + 1) / (found + _sums(torch.ones_like(labels), labels) + 1))[1:]
