"""The deep Q-network: convolutions that all agents share, then fully connected layers for each."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ..scan.volume import Volume
from .layers import convolution
from .sampler import AIR_TO_BONE, WATER, Pyramid, Window, build_pyramid

MOVES = np.concatenate([np.eye(3), -np.eye(3)])


class ConvLayer(NamedTuple):
    """One convolution, and the side of the max-pooling after it."""

    channels: int
    kernel: int
    stride: int = 1
    padding: int = 1
    pooling: int = 1


@dataclass(frozen=True)
class QNetworkSpec:
    """The architecture, and what the agents see. There is one agent for each landmark."""

    landmarks: tuple[str, ...]
    spacings: tuple[float, ...]  # mm per sample and per step, coarse to fine
    discount: float
    communicate: bool  # C-MARL, or plain MARL
    patch: int = 16
    frames: int = 1  # patches in a state: the one around the agent, and those of its last steps
    convolutions: tuple[ConvLayer, ...] = (ConvLayer(32, 4, stride=2), ConvLayer(48, 3, stride=2), ConvLayer(64, 3))
    widths: tuple[int, ...] = (256, 96, 64)  # of the shared features, then of each agent's own layers
    window: Window = AIR_TO_BONE


class QNetwork(nn.Module):
    """Rates each move in two parts: its own reward, and the value of the state that it leads to.

    Q is the first plus the discounted second. Kept apart, the rewards also tell how far off the
    landmark is to a fraction of a step, which the noise of bootstrapping would drown in Q.
    """

    def __init__(self, spec: QNetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        self.convolutions, inputs, side = nn.Sequential(), spec.frames, spec.patch
        for channels, kernel, stride, padding, pooling in spec.convolutions:
            layers = convolution(inputs, channels, kernel=kernel, stride=stride, padding=padding)
            self.convolutions += nn.Sequential(*layers, *[nn.MaxPool3d(pooling)] * (pooling > 1))
            inputs, side = channels, ((side + 2 * padding - kernel) // stride + 1) // pooling
        count, width = inputs * side**3, spec.widths[0]
        self.features = nn.Identity() if count == width else nn.Linear(count, width, bias=False)
        self.normalise = nn.BatchNorm1d(spec.widths[0])
        self.scale_embedding = nn.Embedding(len(spec.spacings), spec.widths[0])
        nn.init.normal_(self.scale_embedding.weight, std=0.3)
        self.layers = nn.ModuleList(
            AgentLayer(len(spec.landmarks), inputs, outputs, spec.communicate)
            for inputs, outputs in pairwise((*spec.widths, 2 * len(MOVES)))
        )

    @property
    def device(self) -> torch.device:
        return self.scale_embedding.weight.device

    def pyramid(self, scan: Volume, scales: slice = slice(None)) -> Pyramid:
        """The scan as these agents see it at those scales."""
        return build_pyramid(scan, self.spec.spacings[scales], self.device, self.spec.window)

    def encode(self, patches: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        """Features (n, width) of patches (n, frames, z, y, x), given each one's index into the spacings."""
        images = torch.stack(patches.unbind(1), dim=-1).sub_(WATER).movedim(-1, 1)  # channels last, even if one
        maps = self.convolutions(images).permute(0, 2, 3, 4, 1)
        return torch.relu(self.normalise(self.features(maps.flatten(1))) + self.scale_embedding(scales))

    def rate(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Rewards and next values (runs, agents, moves) from features (runs, agents, width)."""
        rewards, values = self._rate_views(features.transpose(0, 1)[:, :, None])
        return rewards[:, 0], values[:, 0]

    def rate_everywhere(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Like `rate`, with every agent put in every agent's place: (runs, places, agents, moves)."""
        return self._rate_views(features.expand(features.shape[1], -1, -1, -1))

    def q_values(self, rewards: torch.Tensor, next_values: torch.Tensor) -> torch.Tensor:
        return rewards + self.spec.discount * next_values

    def _rate_views(self, views: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        for depth, layer in enumerate(self.layers):
            views = layer(torch.relu(views) if depth else views)
        rewards, values = views.float().permute(1, 2, 0, 3).chunk(2, dim=-1)
        return rewards, values / (1 - self.spec.discount)


class AgentLayer(nn.Module):
    """One linear layer per agent, on (agents, runs, places, width).

    `places` is 1, or one per agent. Communicating agents also receive the mean of what each agent
    has in its own place.
    """

    def __init__(self, agents: int, inputs: int, outputs: int, communicate: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(agents, inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(agents, 1, outputs))
        self.message_weight = nn.Parameter(torch.zeros(agents, inputs, outputs)) if communicate else None

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        agents, runs, places, _ = views.shape
        outputs = torch.baddbmm(self.bias, views.flatten(1, 2), self.weight).view(agents, runs, places, -1)
        if self.message_weight is None:
            return outputs
        message = views.expand(-1, -1, agents, -1).diagonal(dim1=0, dim2=2).mean(dim=-1)
        return outputs + (message @ self.message_weight)[:, :, None]
