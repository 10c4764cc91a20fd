"""Trains in bfloat16 where that is faster. Emulated, it is many times slower than float32."""

import timeit
from functools import cache

import torch
from torch.nn import functional


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device))


@cache
def uses_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # A CPU can list the instructions while torch's kernels are barred from them, so only a trial tells.
    listed = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return listed and _seconds(torch.bfloat16) < 0.85 * _seconds(torch.float32)


def _seconds(dtype: torch.dtype) -> float:
    maps, weights = (
        torch.ones(shape, dtype=dtype).contiguous(memory_format=torch.channels_last_3d)
        for shape in [(16, 32, 8, 8, 8), (32, 32, 3, 3, 3)]
    )
    return min(timeit.repeat(lambda: functional.conv3d(maps, weights, padding=1), number=1, repeat=20))
