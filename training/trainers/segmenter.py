"""Trains a segmenter on ears with an outline, normal and malformed."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from innerear.bundle.bundle import SegmenterModel
from innerear.catalogue.structures import LABYRINTH, Structure, Structures
from innerear.core.errors import InputError
from innerear.networks.block import Block
from innerear.networks.devices import to_tensor
from innerear.networks.sampler import Level, build_pyramid
from innerear.networks.segmenter import Segmenter, SegmenterSpec

from ..settings.presets import SEGMENTERS
from ..settings.recipe import SegmenterRecipe
from ..stages import Stage
from ..synthesis.datasets import EarCase, any_ear, any_or_filled_ear
from ..synthesis.outlined import any_cochlea, ear_with_anatomy
from ..synthesis.requests import ScanRequest, ear_requests
from .augmentation import Jitter, scanned_level, scanned_masks, vary_intensity
from .checkpoints import Trainer, finished, load_best, train
from .growing_dataset import GrowingDataset
from .precision import mixed_precision
from .training_run import ALL_PATIENTS, TrainingRun

# Larger than the error of the head agents' frame. The strain stands in for shapes that the simulator lacks.
JITTER = Jitter(turn=6, strain=0.035, shift=0.7)
# The structures around the labyrinth vary more between people, and the simulator rests on only three real bones.
WIDE_JITTER = Jitter(turn=7, strain=0.07, shift=1.0)

Maker = Callable[[ScanRequest], EarCase]


@dataclass(frozen=True)
class OutlinedEar:
    image: Level
    channels: Level  # each voxel's structure, as the network's channel for it
    frame: np.ndarray  # of the segmenter's box
    patient: str | None  # None if simulated
    unknown: Structures  # the network's structures that the outline says nothing of
    one_label: bool  # as in `EarCase`, like the next
    scanned: Level | None

    @classmethod
    def of(cls, ear: EarCase, spec: SegmenterSpec, device: torch.device) -> "OutlinedEar":
        assert ear.structures is not None
        channel_of = np.array([spec.structures.index(each) if each in spec.structures else 0 for each in Structure])
        if Structure.FUSED_TURNS not in spec.structures:
            channel_of[Structure.FUSED_TURNS] = channel_of[Structure.COCHLEA]
        channels = Level.of(to_tensor(channel_of[ear.structures.voxels], device, np.uint8), ear.structures.affine)
        image = build_pyramid(ear.scan, [spec.block.spacing], device, spec.window)[spec.block.spacing]
        unknown = () if ear.outlined is None else tuple(s for s in spec.structures[1:] if s not in ear.outlined)
        frame, scanned = ear.frame @ spec.block.placement, scanned_level(ear.scanned, device)
        return cls(image, channels, frame, ear.patient, unknown, ear.one_label, scanned)


@dataclass
class SegmenterTrainer(Trainer):
    network: Segmenter
    ears: Sequence[OutlinedEar]
    validation: Sequence[OutlinedEar]
    batch: int
    # The update from which batch normalisation is frozen. Small batches have other statistics than inference uses.
    frozen_from: int

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        ears = [self.ears[index] for index in rng.integers(len(self.ears), size=self.batch).tolist()]
        jitter = JITTER if Structure.COCHLEA in self.network.spec.structures else WIDE_JITTER
        block, frames = self.network.spec.block, jitter.applied([ear.frame for ear in ears], rng)
        boxes, labels = _sample(block, ears, frames)
        masks = scanned_masks(block, [ear.scanned for ear in ears], frames, boxes)
        self.network.train(update < self.frozen_from)
        with mixed_precision(boxes.device):
            logits = self.network(vary_intensity(boxes, rng)).contiguous()
        # What was not scanned becomes background with no probability, which neither term counts.
        probabilities = logits.softmax(dim=1) * masks[:, None]
        labels = (self._completed(labels, logits, ears) * masks).long()
        of_true_class = probabilities.gather(1, labels[:, None])
        dice = self._dice(self._sums(of_true_class, labels), probabilities.sum(dim=(0, 2, 3, 4)), labels)
        return -10 * ((of_true_class[:, 0] + 1e-30).log() * masks).mean() + 1 - dice.mean()

    @torch.no_grad()
    def validation_error(self) -> float:
        """1 less the mean Dice over the structures that are outlined."""
        samples = (_sample(self.network.spec.block, [ear], ear.frame[None]) for ear in self.validation)
        pairs = [(self.network(boxes).argmax(dim=1), labels) for boxes, labels in samples]
        found, labels = (torch.cat(each).long() for each in zip(*pairs, strict=True))
        dice = self._dice(self._sums(found == labels, labels), self._sums(torch.ones_like(found), found), labels)
        known = [each not in self.validation[0].unknown for each in self.network.spec.structures[1:]]
        return 1 - float(dice[known].mean())

    def _completed(self, labels: torch.Tensor, logits: torch.Tensor, ears: Sequence[OutlinedEar]) -> torch.Tensor:
        """Where a real outline allows several classes, the network's best of those serves as the label."""

        def best_of(allowed: Structures, own_logits: torch.Tensor) -> torch.Tensor:
            barred = torch.tensor([each not in allowed for each in self.network.spec.structures], device=logits.device)
            return own_logits.masked_fill(barred[:, None, None, None], -torch.inf).max(dim=0).indices.to(labels.dtype)

        for own, own_logits, ear in zip(labels, logits.detach(), ears, strict=True):
            if ear.one_label:  # the labyrinth's two structures are the first channels
                own.copy_(torch.where((own > 0) & (own <= len(LABYRINTH)), best_of(LABYRINTH, own_logits), own))
            if ear.unknown:
                own += (own == 0) * best_of((Structure.NONE, *ear.unknown), own_logits)
        return labels

    def _sums(self, values: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Sums the values in each structure, slice by slice first: one float32 cannot count millions of voxels."""
        rows = labels.flatten(0, 1).flatten(1)
        sums = torch.zeros(len(rows), len(self.network.spec.outputs), device=labels.device)
        return sums.scatter_add(1, rows, values.reshape(rows.shape).float()).sum(dim=0)

    def _dice(self, overlap: torch.Tensor, found: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Each structure's Dice over the whole batch, from its overlap with the labels and its predicted size."""
        return ((2 * overlap + 1) / (found + self._sums(torch.ones_like(labels), labels) + 1))[1:]


def train_segmenter(run: TrainingRun, stage: Stage) -> dict[str, SegmenterModel]:
    """The trainer of each segmenter's `stage`, as `Stage.train` calls it."""
    (spec, least), old = SEGMENTERS[stage.name], getattr(run.old, stage.bundle_field)
    (first, tuning), (make_first, make_for_tuning) = run.recipe.segmenter_steps(stage.name), _makers(stage, spec)
    if not first.schedule.updates and not (old and old.network.spec.outputs == spec.outputs):
        raise InputError(f"These models lack this version's {stage.name} segmenter to tune. Use --preset quick.")
    network = run.starting_network(old and old.network, lambda: _new_segmenter(spec, run.old.segmenter.network))

    def examples(make: Maker, recipe: SegmenterRecipe) -> tuple[list[OutlinedEar], Iterator[OutlinedEar], int]:
        requests = ear_requests(recipe.training, run.patients.training, stage.learns_from)
        validation_requests = ear_requests(recipe.validation, run.patients.validation, stage.learns_from)
        validation, training = run.make_scans(make, validation_requests, requests)
        load = partial(OutlinedEar.of, spec=network.spec, device=run.device)
        return [load(ear) for _, ear in validation], (load(ear) for _, ear in training), len(requests)

    if updates := first.schedule.updates:
        if not finished(checkpoint := run.checkpoint(stage.name), first.schedule):
            validation, ears, count = examples(make_first, replace(first, training=replace(first.training, real=0)))
            dataset = GrowingDataset(ears, count)
            trainer = SegmenterTrainer(network, dataset.ready, validation, first.schedule.batch, round(0.8 * updates))
            train(trainer, first.schedule, checkpoint, dataset)
        load_best(network, checkpoint)
    least = old.least if old else least
    if not tuning.schedule.updates:
        return dict.fromkeys(run.folds, SegmenterModel(network.eval(), least))

    # A fold that leaves out nobody whose outline trains has the same network as the new bundle.
    outlined = {case.key for case in run.patients.only(stage.learns_from).training if tuning.training.real}
    own = {fold: fold if left_out & outlined else ALL_PATIENTS for fold, left_out in run.folds.items()}
    tuned = {fold: run.checkpoint(stage.name, fold) for fold in own.values()}
    if not all(finished(each, tuning.schedule) for each in tuned.values()):
        validation, ears, _ = examples(make_for_tuning, tuning)
        every = list(ears)
        for fold, each in tuned.items():
            kept = [ear for ear in every if ear.patient not in run.folds[fold]]
            train(
                SegmenterTrainer(deepcopy(network), kept, validation, tuning.schedule.batch, 0), tuning.schedule, each
            )
    return {fold: SegmenterModel(load_best(deepcopy(network), tuned[own[fold]]), least) for fold in own}


def _makers(stage: Stage, spec: SegmenterSpec) -> tuple[Maker, Maker]:
    """What makes the ears of the first step, and those of the tuning."""
    if stage.name == "labyrinth":
        return any_ear, any_or_filled_ear
    make = partial(any_cochlea if stage.name == "cochlea" else ear_with_anatomy, spec=spec)
    return make, make


def _new_segmenter(spec: SegmenterSpec, labyrinths: Segmenter) -> Segmenter:
    """Any but the labyrinth's own starts from that one's layers where they fit, since it knows bone and fluid."""
    network = Segmenter(spec)
    if spec.outputs != labyrinths.spec.outputs and spec.channels == labyrinths.spec.channels:
        network.load_state_dict(labyrinths.state_dict())
        with torch.no_grad():
            for channel in (n for n, name in enumerate(spec.outputs) if name != labyrinths.spec.outputs[n]):
                network.scores.weight[:, channel] *= 0.1
    return network


def _sample(block: Block, ears: Sequence[OutlinedEar], frames: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    boxes = block.sample([ear.image for ear in ears], frames)
    return boxes, block.sample([ear.channels for ear in ears], frames, "nearest")
