"""Carries the limits on the head agents' doubt and spread over to a new network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from innerear.agents.head import HeadSearch
from innerear.bundle.files import kept_bundle
from innerear.core.geometry import affine_of
from innerear.roi.plausibility import Confidence

from ..synthesis.datasets import head_case
from ..synthesis.requests import ScanRequest

WRONG_HEADERS = [(1, -1, 1), (1, 1, -1), (1, -1, -1)]  # back to front, upside down, and both


@dataclass(frozen=True)
class HeadSearcher:
    """Searches a scan as it is, and with a header that contradicts its anatomy."""

    model: Path
    device: str

    def __call__(self, request: ScanRequest) -> list[HeadSearch]:
        agents, scan = kept_bundle(self.model, self.device).head, head_case(request).scan
        assert agents
        flipped = affine_of(np.diag(WRONG_HEADERS[request.seed % len(WRONG_HEADERS)])) @ scan.affine
        return [agents.find(each, request.rng(8)) for each in (scan, replace(scan, affine=flipped))]


def matched_confidence(
    limits: Confidence, old: Sequence[HeadSearch], new: Sequence[HeadSearch], may_tighten: bool = True
) -> Confidence:
    """Quantile matching: each new limit rejects as many of the new network's landmarks as the old one did of its own.

    Args:
        limits: Those of the old network.
        old: Its searches, of right and wrong headers.
        new: The new network's searches of the same scans.
        may_tighten: False after fine-tuning, whose few scans could set a limit that rejects good landmarks.
    """

    def matched(limit: float, field: str) -> float:
        before, after = (np.concatenate([getattr(each, field) for each in searches]) for searches in (old, new))
        quantiles = np.linspace(0, 1, len(after))
        # Beyond the measured values, a limit keeps its ratio to the nearest.
        old_values, new_values = (
            [0, *np.nanquantile(v, quantiles).clip(0), 100 * np.nanmax(v)] for v in (before, after)
        )
        return max(round(float(np.interp(limit, old_values, new_values)), 3), 0 if may_tighten else limit)

    return Confidence(
        doubts={name: matched(limit, "doubts") for name, limit in limits.doubts.items()},
        spreads={name: matched(limit, "spreads") for name, limit in limits.spreads.items()},
        mean_doubt=matched(limits.mean_doubt, "doubts"),
        rough_doubt=matched(limits.rough_doubt, "doubts"),
        given_doubt=matched(limits.given_doubt, "doubts"),
    )
