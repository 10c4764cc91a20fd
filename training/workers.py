"""Makes scans in other processes, while training already uses the first ones."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from math import ceil
from typing import Generic, TypeVar

from tqdm import tqdm

from innerear.core.errors import InputError
from innerear.core.workers import run_locally

In = TypeVar("In")
Out = TypeVar("Out")

FIRST_SHARE = 0.06  # of the examples, ready before the first update
ALL_READY = 0.65  # share of the updates after which every example is in use
LOWEST_PRIORITY = 19


def in_parallel(function: Callable[[In], Out], inputs: Sequence[In], jobs: int) -> Iterator[Out]:
    """Like `map`, in order. One job means this process."""
    if jobs == 1:
        yield from map(function, inputs)
        return
    early: dict[int, Out] = {}
    due = 0
    with closing(run_locally(partial(_attempt, function), list(enumerate(inputs)), jobs)) as answers:
        for (index, _), answer in answers:
            if answer is None:
                raise InputError("A worker died, perhaps for lack of memory. Run the command again, with fewer --jobs.")
            if isinstance(answer, InputError):
                raise answer
            early[index] = answer[0]
            while due in early:
                yield early.pop(due)
                due += 1


def with_progress(title: str, function: Callable[[In], Out], inputs: Sequence[In], jobs: int) -> list[Out]:
    return list(tqdm(in_parallel(function, inputs, jobs), title, len(inputs), mininterval=5, disable=not inputs))


def _attempt(function: Callable[[In], Out], task: tuple[int, In]) -> tuple[Out] | InputError:
    # A trainer's threads wait for each other, so a worker that took a core from one would stall them all.
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, 0, LOWEST_PRIORITY)
    try:
        return (function(task[1]),)
    except InputError as error:
        return error


class Supply(Generic[Out]):
    """A list that grows with the training, not with the clock, so that a run can be repeated."""

    def __init__(self, source: Iterator[Out], total: int) -> None:
        self.ready: list[Out] = []
        self._source, self._total = source, total
        self.grow(0)

    def grow(self, progress: float) -> None:
        wanted = ceil(self._total * (FIRST_SHARE + (1 - FIRST_SHARE) * progress / ALL_READY))
        self.ready += islice(self._source, max(wanted - len(self.ready), 0))
