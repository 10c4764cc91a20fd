"""How long work tells its caller where it is."""

from collections.abc import Callable

# Receives what is starting, and the fraction of the work that is done.
Progress = Callable[[str, float], None]


def print_progress(stage: str, done: float) -> None:
    """On standard output, which leaves standard error to errors."""
    print(f"[{done:4.0%}] {stage}", flush=True)
