"""How long each stage of an analysis takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds: ContextVar[dict[str, float] | None] = ContextVar("seconds", default=None)


@contextmanager
def record_timings() -> Iterator[dict[str, float]]:
    """Gives a dict that gains the seconds of each `timed` stage within the block."""
    seconds: dict[str, float] = {}
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    if (seconds := _seconds.get()) is not None:
        seconds[stage] = seconds.get(stage, 0) + time.perf_counter() - began
