"""Lists the scans of a set, each with a seed of its own, so that any process can make any of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from innerear.catalogue.landmarks import SIDES, Side

from ..cases.labelled import LabelledCase
from ..settings.recipe import ScanSet


@dataclass(frozen=True)
class ScanRequest:
    """One scan to be made: of a simulated person, or a copy of a labelled case."""

    seed: int
    source: LabelledCase | None = None  # None for a simulated person
    altered: bool = True  # the first copy of each labelled case is left as it was scanned
    side: Side = "right"  # for a scan of one ear
    host: LabelledCase | None = None  # the real head that a crop is set into; None for a simulated one

    def rng(self, stream: int) -> np.random.Generator:
        """Each use of a request passes its own `stream` number, and gets independent random numbers."""
        return np.random.default_rng([self.seed, stream, SIDES.index(self.side)])


def head_requests(scans: ScanSet, cases: Sequence[LabelledCase]) -> list[ScanRequest]:
    """Shuffled, since training starts as soon as the first few are made.

    Args:
        scans: How many simulated people and real copies.
        cases: The labelled cases to copy.
    """
    sources = [*cases] * ceil(scans.real / max(len(cases), 1))
    copies = (ScanRequest(scans.seeds.stop + n, case, altered=n >= len(cases)) for n, case in enumerate(sources))
    requests = [*map(ScanRequest, scans.seeds), *copies]
    return [requests[index] for index in np.random.default_rng(scans.first_seed).permutation(len(requests))]


def ear_requests(
    scans: ScanSet, cases: Sequence[LabelledCase], usable: Callable[[LabelledCase], Sequence[Side]]
) -> list[ScanRequest]:
    """Like `head_requests`, with one request for each ear. `usable` gives the sides to take from a labelled case."""
    heads = head_requests(scans, [case for case in cases if usable(case)])
    return [replace(head, side=side) for head in heads for side in (usable(head.source) if head.source else SIDES)]


def with_real_hosts(requests: Sequence[ScanRequest], cases: Sequence[LabelledCase]) -> list[ScanRequest]:
    """Every third copy of a crop is set into one of the cases' heads instead of a simulated one."""

    def hosted(request: ScanRequest) -> ScanRequest:
        if not request.source or request.source.has_head or request.seed % 3:
            return request
        hosts = [case for case in cases if case.has_head and request.side in case.labelled_normal_ears]
        return replace(request, host=hosts[request.seed // 3 % len(hosts)]) if hosts else request

    return [*map(hosted, requests)]
