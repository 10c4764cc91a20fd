"""A small U-Net that outlines structures in one block of the ear, whatever their shape."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from torch import nn

from ..catalogue.structures import BY_ID, INNER_EAR, Structure, Structures
from ..scan.volume import Volume
from .block import Block
from .devices import to_array
from .layers import convolution, doubling
from .sampler import AIR_TO_BONE, WATER, Window


def output_names(structures: Structures) -> tuple[str, ...]:
    return tuple(structure.id for structure in (Structure.NONE, *structures))


@dataclass(frozen=True)
class SegmenterSpec:
    outputs: tuple[str, ...] = output_names(INNER_EAR)  # one for each channel
    # It holds the labyrinth, the aqueduct and the auditory canal.
    block: Block = Block((72, 88, 88), 0.3, (-0.5, 6.4, 1.2))  # noqa: RUF009 (it is frozen)
    window: Window = AIR_TO_BONE
    channels: tuple[int, int, int] = (32, 48, 64)  # at each level, from fine to coarse

    @property
    def structures(self) -> Structures:
        """One for each channel. An output that is not in the table of structures is background."""
        return tuple(BY_ID.get(name, Structure.NONE) for name in self.outputs)


class Segmenter(nn.Module):
    def __init__(self, spec: SegmenterSpec) -> None:
        super().__init__()
        self.spec = spec
        fine, middle, coarse = spec.channels

        def level(inputs: int, outputs: int, kernel: int) -> nn.Module:
            halving = convolution(inputs, outputs, kernel=kernel, stride=2)
            return nn.Sequential(*halving, *convolution(outputs, outputs, kernel=3, stride=1))

        self.downs = nn.ModuleList([level(1, fine, 4), level(fine, middle, 3), level(middle, coarse, 3)])
        self.context = nn.Sequential(*convolution(coarse, coarse, kernel=3, stride=1))
        self.ups = nn.ModuleList(
            nn.Sequential(*doubling(a, b, kernel=2)) for a, b in [(coarse, middle), (middle, fine)]
        )
        self.merges = nn.ModuleList(nn.Sequential(*convolution(n, n, kernel=3, stride=1)) for n in (middle, fine))
        padded = 8 * ceil(len(spec.outputs) / 8)  # processors convolve 8 channels at a time
        self.scores = nn.ConvTranspose3d(fine, padded, kernel_size=4, stride=2, padding=1)

    def forward(self, boxes: torch.Tensor) -> torch.Tensor:
        """Logits (n, outputs, z, y, x) for boxes (n, z, y, x)."""
        maps, skips = (boxes - WATER)[..., None].permute(0, 4, 1, 2, 3), []
        for down in self.downs:
            skips.append(maps := down(maps))
        maps = self.context(skips.pop())
        for up, merge in zip(self.ups, self.merges, strict=True):
            maps = merge(up(maps) + skips.pop())
        return self.scores(maps)[:, : len(self.spec.outputs)].float()

    @torch.inference_mode()
    def probabilities(self, scan: Volume, frame: np.ndarray) -> dict[str, np.ndarray]:
        """Each output's probability (z, y, x) on the block's grid, for the ear that has this frame."""
        box = self.spec.block.of_scan(scan, frame, self.spec.window, self.scores.weight.device)
        return dict(zip(self.spec.outputs, to_array(self(box)[0].softmax(dim=0)), strict=True))
