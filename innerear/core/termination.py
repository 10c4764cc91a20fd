"""Lets clean-up code run when the process is asked to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Terminated(BaseException):
    pass


@contextmanager
def unwind_on_sigterm() -> Iterator[None]:
    """SIGTERM still ends the process, but first runs the block's `finally` clauses. A program's own handler stays."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _unwind)
    try:
        yield
    finally:
        was_received = signal.signal(signal.SIGTERM, signal.SIG_DFL) == signal.SIG_IGN
        if was_received:
            signal.raise_signal(signal.SIGTERM)


def _unwind(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise _Terminated
