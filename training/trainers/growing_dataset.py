"""Lets training start while workers are still making its scans."""

from collections.abc import Iterator
from itertools import islice
from math import ceil

FIRST_FRACTION = 0.06  # of the examples, ready before the first update
COMPLETE_AT = 0.65  # the fraction of the updates after which every example is in use


class GrowingDataset[Item]:
    """Its list `ready` grows with the number of updates, not with the clock, so that a run is reproducible."""

    def __init__(self, source: Iterator[Item], total: int) -> None:
        self.ready: list[Item] = []
        self._source, self._total = source, total
        self.grow(0)

    def grow(self, progress: float) -> None:
        """Waits for the examples that are due once the fraction `progress` of the updates is done."""
        wanted = ceil(self._total * (FIRST_FRACTION + (1 - FIRST_FRACTION) * progress / COMPLETE_AT))
        self.ready += islice(self._source, max(wanted - len(self.ready), 0))
