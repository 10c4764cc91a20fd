"""Short ways to ask about an ear's findings and measurements."""

import math
from dataclasses import dataclass

from ..catalogue.measurements import QUANTITIES
from ..records.result import Ear


@dataclass(frozen=True)
class Signs:
    ear: Ear

    def has(self, *abouts: str) -> bool:
        """Whether there is a finding about any of them."""
        return any(finding["about"] in abouts for finding in self.ear.findings)

    def is_decided_by(self, *abouts: str) -> bool:
        """Like `has`, without the borderline findings."""
        return any(finding["about"] in abouts and finding["decisive"] for finding in self.ear.findings)

    def value(self, name: str) -> float:
        """NaN if it was not measured, so that no comparison holds."""
        value = self.ear.measurements[name]["value"] if name in self.ear.measurements else None
        return math.nan if value is None else value

    def is_low(self, *names: str) -> bool:
        """Whether any has a finding for being below its limit."""
        return any(self.value(name) < (QUANTITIES[name].low or 0) and self.has(name) for name in names)
