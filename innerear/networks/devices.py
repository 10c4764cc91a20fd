"""The border between numpy and torch.

Arrays cross by DLPack: Slicer on macOS can pair torch 2.2 with numpy 2, where the direct calls raise.
"""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike

from ..core.errors import InputError

CPU, GPU = torch.device("cpu"), torch.device("cuda")


def to_tensor(array: ArrayLike, device: torch.device = CPU, dtype: DTypeLike = np.float32) -> torch.Tensor:
    """A copy of the array."""
    return torch.from_dlpack(np.array(array, dtype=dtype, order="C")).to(device, non_blocking=True)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    return np.from_dlpack(tensor.detach().cpu().contiguous()).copy()


def on_device[Network: torch.nn.Module](network: Network, device: torch.device) -> Network:
    """Moves the network itself, into the memory layout that convolves fastest."""
    return network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


@contextmanager
def reproducible() -> Iterator[None]:
    """The same kernels every time, and all of float32's precision, whatever the host program has chosen."""
    backends: Any = torch.backends
    settings: list[tuple[Any, str, object]] = [
        (backends.cudnn, "benchmark", False),
        (backends.cudnn, "deterministic", True),
    ]
    # Since 2.9, torch raises on reading `allow_tf32` once anyone has set `fp32_precision`.
    if hasattr(backends.cudnn, "conv"):
        operations = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv
        settings += [(each, "fp32_precision", "ieee") for each in operations]
    else:
        settings += [(each, "allow_tf32", False) for each in (backends.cuda.matmul, backends.cudnn)]
    with ExitStack() as restore:
        for owner, name, value in settings:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def on_cpu_if_full[Value](work: Callable[[torch.device], Value], device: torch.device) -> Value:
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
    """`name` is "cpu", "cuda", or "auto" for a GPU that works and else the CPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {name!r}. Use auto, cpu or cuda.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return CPU
    if not torch.cuda.is_available():
        raise InputError("This torch finds no CUDA device. Use --device cpu, or install a CUDA build of torch.")
    try:
        _try_out(GPU)
    except RuntimeError as error:
        fault = f"The GPU cannot be used ({str(error).strip().splitlines()[0]})."
        if name == "cuda":
            raise InputError(f"{fault} Use --device cpu.") from error
        logging.getLogger("innerear").warning("%s Continuing on the CPU.", fault)
        return CPU
    return GPU


def _try_out(device: torch.device) -> None:
    """torch lists a GPU that is too old for its kernels, or that another program holds. Only using it tells."""
    cube = torch.ones(1, 1, 4, 4, 4, device=device)
    (torch.nn.functional.conv3d(cube, cube) * (cube @ cube).sum()).item()


def side_by_side[Item, Value](
    work: Callable[[Item], Value], items: Sequence[Item], device: torch.device
) -> list[Value]:
    """Does the work on each item, in threads that share out torch's cores.

    Our operations are too small for torch to spread one over cores well, and its threads stall when a core is busy.
    """
    cores = torch.get_num_threads()
    if (count := min(cores, len(items))) < 2 or device != CPU:
        return [work(item) for item in items]
    try:
        with ThreadPoolExecutor(count, initializer=_use_cores, initargs=(cores // count,)) as threads:
            futures = [threads.submit(copy_context().run, work, item) for item in items]
            return [future.result() for future in futures]
    finally:
        torch.set_num_threads(cores)  # new threads would inherit the last number that was set


def _use_cores(count: int) -> None:
    torch.get_num_threads()  # a thread's first call takes over the program's number
    torch.set_num_threads(count)
