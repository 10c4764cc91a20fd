"""Layers that several networks use."""

from torch import nn


def convolution(inputs: int, outputs: int, *, kernel: int, stride: int, padding: int = 1) -> list[nn.Module]:
    """A convolution from `inputs` to `outputs` channels, with batch normalisation and ReLU."""
    return [
        nn.Conv3d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
    ]


def doubling(inputs: int, outputs: int, *, kernel: int) -> list[nn.Module]:
    """Like `convolution`, but transposed, so that it doubles the size."""
    return [
        nn.ConvTranspose3d(inputs, outputs, kernel, stride=2, padding=kernel // 2 - 1, bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
    ]
