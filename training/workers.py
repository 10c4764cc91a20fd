"""Runs a function over many inputs in other processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice

from tqdm import tqdm

from innerear.core.errors import InputError
from innerear.core.startup import tune_process

READ_AHEAD = 2  # results per worker that may wait in memory
LOWEST_PRIORITY = 19


def in_parallel[In, Out](function: Callable[[In], Out], inputs: Sequence[In], jobs: int) -> Iterator[Out]:
    """Like `map`: lazy, and in order. The workers stay only a little ahead of the caller.

    Args:
        function: Must be picklable, like its inputs and results.
        inputs: One for each call.
        jobs: How many processes. 1 means this one.
    """
    if jobs == 1:
        yield from map(function, inputs)
        return
    # A forked child can use neither CUDA nor its parent's OpenMP threads.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker, (jobs,))
    futures = (pool.submit(function, each) for each in inputs)
    try:
        pending = deque(islice(futures, READ_AHEAD * jobs))
        while pending:
            result = pending.popleft().result()
            pending.extend(islice(futures, 1))
            yield result
    except BrokenProcessPool as error:
        raise InputError(
            "A worker died, perhaps for lack of memory. Run the command again, with fewer --jobs."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def with_progress[In, Out](title: str, function: Callable[[In], Out], inputs: Sequence[In], jobs: int) -> list[Out]:
    """All the results of `in_parallel`, under a progress bar with this title."""
    return list(tqdm(in_parallel(function, inputs, jobs), title, len(inputs), mininterval=5, disable=not inputs))


def _start_worker(jobs: int) -> None:
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // jobs)))  # before torch is imported
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, without a traceback
    # A trainer's threads wait for each other, so a worker that took a core from one would stall them all.
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, 0, LOWEST_PRIORITY)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's workers would otherwise outlive a command that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
