"""What a process of our own does before it imports torch. A program that imports InnerEar keeps its own settings."""

import atexit
import ctypes
import gc
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h


def tune_process() -> None:
    # Waiting threads would spin, and keep a core from the ones that work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Our matrices are small, and both ears are at work side by side.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching torch's modules for cycles, while they load and again at exit, would cost half a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # glibc hands each large tensor back to the system, and fetching them anew takes a third of a training update.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def release_memory() -> None:
    """Hands back what `tune_process` makes the allocator keep. For a process that is about to wait."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
