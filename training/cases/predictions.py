"""What a bundle finds in a labelled case."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from innerear.catalogue.landmarks import NamedPoints, Side
from innerear.scan.volume import Volume


@dataclass(frozen=True)
class Prediction:
    refusal: str | None = None
    points: dict[str, NamedPoints] = field(default_factory=dict)  # by group, like the case's own
    verdicts: dict[Side, str | None] = field(default_factory=dict)
    findings: dict[Side, list[str]] = field(default_factory=dict)  # the decisive ones
    dice: dict[Side, float] = field(default_factory=dict)
    # The label check needs these facts about the scan, and so need not read it again.
    voxel_digest: str = ""
    shape: Sequence[int] = ()
    affine: Sequence[Sequence[float]] = ()

    @property
    def field_of_view(self) -> Volume:
        return Volume(np.broadcast_to(0, self.shape), np.array(self.affine))
