"""How long work tells its caller where it is."""

import sys
from collections.abc import Callable
from typing import Any

# Receives what is starting, and the fraction of the work that is done.
Progress = Callable[[str, float], None]


def print_progress(stage: str, done: float) -> None:
    """On standard output, which leaves standard error to errors."""
    print(f"[{done:4.0%}] {stage}", flush=True)


def no_progress(stage: str, done: float) -> None:
    pass


class ProgressBar:
    """A bar with the time left, reckoned from the last call at which nothing was done."""

    _bar: Any = None

    def __call__(self, stage: str, done: float) -> None:
        from tqdm import tqdm  # 3D Slicer lacks it, and draws its own bars

        if self._bar is None:
            layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
            self._bar = tqdm(desc=stage, total=1, bar_format=layout, file=sys.stdout)
        if done == 0:
            self._bar.reset()
        self._bar.n = done
        self._bar.set_description_str(stage)
        if done == 1:
            self._bar.close()
            self._bar = None
