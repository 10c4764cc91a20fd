"""Trains the segmenter on ears with an outline, normal and malformed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from innerear.anatomy.segmentation import LABYRINTH
from innerear.catalogue.structures import Structure
from innerear.networks.devices import to_tensor
from innerear.networks.sampler import Level, build_pyramid, sample_blocks
from innerear.networks.segmenter import CENTRE, SHAPE, SPACING, Segmenter

from ..synthesis.datasets import EarCase
from .checkpoints import Trainer
from .environment import Jitter, vary_intensity
from .precision import mixed_precision

# More than the head agents leave the frame off by. The strain stands in for shapes that the simulator lacks.
JITTER = Jitter(turn=6, strain=0.035, shift=0.7)


@dataclass(frozen=True)
class OutlinedEar:
    image: Level
    structures: Level
    frame: np.ndarray  # of the segmenter's box
    labyrinth_only: bool  # a labelled case outlines nothing else

    @classmethod
    def of(cls, ear: EarCase, device: torch.device) -> "OutlinedEar":
        assert ear.structures is not None
        labels = Level.of(to_tensor(ear.structures.voxels, device, np.uint8), ear.structures.affine)
        image = build_pyramid(ear.scan, [SPACING], device)[SPACING]
        return cls(image, labels, ear.frame @ CENTRE, labyrinth_only=ear.patient is not None)


@dataclass
class SegmenterTrainer(Trainer):
    network: Segmenter
    ears: Sequence[OutlinedEar]
    unseen: Sequence[OutlinedEar]
    batch: int
    # A batch of few ears normalises each by its own statistics. From this update on, they are those of inference.
    frozen_from: int

    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        ears = [self.ears[index] for index in rng.integers(len(self.ears), size=self.batch)]
        boxes, labels = _sample(ears, JITTER.applied([ear.frame for ear in ears], rng))
        self.network.train(update < self.frozen_from)
        with mixed_precision(boxes.device):
            logits = self.network(vary_intensity(boxes, rng)).contiguous()
        shares, labels = logits.softmax(dim=1), _completed(labels, logits, ears).long()
        right = shares.gather(1, labels[:, None])
        dice = _dice(_sums(right, labels), shares.sum(dim=(0, 2, 3, 4)), labels)
        return -10 * (right + 1e-30).log().mean() + 1 - dice.mean()

    @torch.no_grad()
    def validation_error(self) -> float:
        """1 less the mean Dice over the structures that are outlined."""
        samples = (_sample([ear], ear.frame[None]) for ear in self.unseen)
        pairs = [(self.network(boxes).argmax(dim=1), labels) for boxes, labels in samples]
        found, labels = (torch.cat(each).long() for each in zip(*pairs, strict=True))
        dice = _dice(_sums(found == labels, labels), _sums(torch.ones_like(found), found), labels)
        return 1 - float(dice[: len(LABYRINTH) if self.unseen[0].labyrinth_only else None].mean())


def _sample(ears: Sequence[OutlinedEar], frames: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    boxes = sample_blocks([ear.image for ear in ears], frames, SPACING, SHAPE)
    return boxes, sample_blocks([ear.structures for ear in ears], frames, SPACING, SHAPE, "nearest")


def _completed(labels: torch.Tensor, logits: torch.Tensor, ears: Sequence[OutlinedEar]) -> torch.Tensor:
    """Beside an outline of the labyrinth alone, the network's own choice among the other structures stands."""
    for own, rated, ear in zip(labels, logits.detach(), ears, strict=True):
        if ear.labyrinth_only:
            others = rated.index_fill(0, to_tensor(LABYRINTH, rated.device, np.int64), -torch.inf).argmax(dim=0)
            own += (own == Structure.NONE) * others
    return labels


def _sums(values: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """For each structure. Row by row first, since one float32 cannot count millions of voxels."""
    rows = labels.flatten(0, 1).flatten(1)
    sums = torch.zeros(len(rows), len(Structure), device=labels.device)
    return sums.scatter_add(1, rows, values.reshape(rows.shape).float()).sum(dim=0)


def _dice(shared: torch.Tensor, found: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Of each structure over the whole batch, from how much of it was found rightly, and in all."""
    return ((2 * shared + 1) / (found + _sums(torch.ones_like(labels), labels) + 1))[1:]
