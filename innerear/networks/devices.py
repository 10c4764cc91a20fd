"""The border between numpy and torch.

Arrays cross by DLPack: Slicer on macOS can pair torch 2.2 with numpy 2, where the direct calls raise.
"""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike

from ..core.errors import InputError

CPU = torch.device("cpu")

Network = TypeVar("Network", bound=torch.nn.Module)
Value = TypeVar("Value")


def to_tensor(array: ArrayLike, device: torch.device = CPU, dtype: DTypeLike = np.float32) -> torch.Tensor:
    """A copy of the array."""
    return torch.from_dlpack(np.array(array, dtype=dtype, order="C")).to(device, non_blocking=True)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    return np.from_dlpack(tensor.detach().cpu().contiguous()).copy()


def on_device(network: Network, device: torch.device) -> Network:
    """Moves the network itself, into the memory layout that convolves fastest."""
    return network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


@contextmanager
def reproducible() -> Iterator[None]:
    """On CUDA, the same kernels every time and full precision."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
        yield


def on_cpu_if_full(work: Callable[[torch.device], Value], device: torch.device) -> Value:
    """Does the work on the device, and again on the CPU if the GPU's memory runs out."""
    try:
        return work(device)
    except RuntimeError as error:
        # torch's own allocator, the CUDA runtime and its libraries each have their own words for it.
        if device == CPU or not re.search("out of memory|ALLOC.*FAILED", str(error)):
            raise
    torch.cuda.empty_cache()
    logging.getLogger("innerear").warning("The GPU ran out of memory. Continuing on the CPU.")
    return work(CPU)


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {name!r}. Use auto, cpu or cuda.")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError("This torch finds no CUDA device. Use --device cpu, or install a CUDA build of torch.")
    return CPU
