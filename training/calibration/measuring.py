"""Makes an ear and runs a bundle's ear models on it, for calibration and for measuring accuracy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from innerear.anatomy.segmentation import Segmentation
from innerear.assessment import Evidence, collect_evidence, survey
from innerear.catalogue.landmarks import EAR, reordered
from innerear.catalogue.measurements import QUANTITIES
from innerear.core.geometry import affine_of, present, rotation, transform
from innerear.scan.quality import resolution_at

from ..bundles import loaded_bundle
from ..synthesis.datasets import EarCase
from ..synthesis.requests import ScanRequest

EarTask = tuple[Callable[[ScanRequest], EarCase], ScanRequest]  # a function that makes an ear, and its argument


@dataclass(frozen=True)
class MeasuredEar:
    evidence: Evidence
    resolution: float
    patient: str | None  # None if simulated
    malformation: str | None = None
    true_values: dict[str, float | None] | None = None  # the same calipers on the true outline


@dataclass(frozen=True)
class EarMeasurer:
    model: Path
    device: str
    folds: dict[str, Path] = field(default_factory=dict)  # by patient: the bundle that left them out

    def __call__(self, task: EarTask) -> MeasuredEar:
        """The ear's frame gets a random error like the head agents', which is larger in a one-ear scan."""
        make, request = task
        ear, rng = make(request), request.rng(6)
        turn = rng.normal(size=3) * ((5, 4, 4) if rng.random() < 0.3 else (2, 1, 1))
        frame = ear.frame @ affine_of(rotation(turn), rng.normal(scale=0.3, size=3))
        bundle = loaded_bundle(self.folds[ear.patient] if ear.patient else self.model, self.device)
        assert bundle.ear
        evidence, _ = collect_evidence(bundle, ear.scan, frame, rng)
        resolution = resolution_at(ear.scan, transform(frame, bundle.ear.mean_labyrinth))
        if ear.patient or not ear.structures:
            return MeasuredEar(evidence, resolution, ear.patient)
        found = evidence.examination
        drawn = reordered(ear.landmarks, EAR, found.names)
        landmarks = np.where(present(drawn)[:, None], drawn, found.landmarks)
        truth = survey(bundle, Segmentation.of_labels(ear.structures), found.fitted, landmarks)
        return MeasuredEar(
            evidence, resolution, None, ear.malformation, {name: truth.value(name) for name in QUANTITIES}
        )
