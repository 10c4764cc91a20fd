"""Takes each ear from the best series that shows it. Left and right are often reconstructed apart."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from .catalogue.landmarks import Side
from .core.errors import DamagedError, InputError, is_out_of_memory
from .records.result import Ear, Result
from .scan.quality import METAL
from .scan.read import Reader


def best_of_series(
    series: Sequence[Reader], sides: Sequence[Side], examine: Callable[[Reader, Sequence[Side]], Result]
) -> Result:
    """Examines one series after another, until each ear is settled. Verdicts play no part in the choice.

    Args:
        series: A reader for each, the most detailed first.
        sides: The ears that are wanted.
        examine: Analyses some of the ears in one series.
    """
    best: dict[Side, Result] = {}
    refusals = []
    for read in series:
        if not (wanted := [side for side in sides if side not in best or not _is_settled(best[side].ears[side])]):
            break
        try:
            result = examine(read, wanted)
        except InputError as refusal:
            if isinstance(refusal, DamagedError) or is_out_of_memory(refusal):
                raise
            refusals.append(str(refusal))  # the error itself would keep the voxels alive
            continue
        for side, ear in result.ears.items():
            if side not in best or _merit(ear) > _merit(best[side].ears[side]):
                best[side] = result
    if not best:
        raise InputError(refusals[0])
    fullest = max(best.values(), key=lambda result: (result.head is not None, max(map(_merit, result.ears.values()))))
    return replace(fullest, ears={side: best[side].ears[side] for side in sides})


def _is_settled(ear: Ear) -> bool:
    """An implant is there in every series, even where a blurred one hides it."""
    return ear.status != "not_assessable" or ear.reason == METAL


def _merit(ear: Ear) -> tuple[bool, bool]:
    """A settled ear ranks above one that was only located, and that above one that was not found."""
    return _is_settled(ear), bool(ear.boxes)
