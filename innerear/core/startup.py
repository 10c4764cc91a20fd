"""What a process of our own does before it imports torch. A program that imports InnerEar keeps its own settings."""

import atexit
import ctypes
import gc
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h


def tune_process() -> None:
    # Searching torch's modules for cycles, while they load and again at exit, would cost half a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # glibc hands each large tensor back to the system, and fetching them anew takes a third of a training update.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
