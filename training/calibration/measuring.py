"""Makes an ear and runs a bundle's ear models on it, for calibration and for measuring accuracy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from innerear.anatomy.segmentation import Segmentation
from innerear.assessment import Evidence, collect_evidence, survey
from innerear.bundle.bundle import Bundle
from innerear.bundle.files import kept_bundle
from innerear.catalogue.landmarks import EAR, reordered
from innerear.catalogue.measurements import QUANTITIES
from innerear.catalogue.structures import INNER_EAR
from innerear.core.geometry import affine_of, present, rotation, transform
from innerear.scan.quality import resolution_at
from innerear.scan.volume import Volume

from ..synthesis.datasets import EarCase
from ..synthesis.requests import ScanRequest

# What an outline of the labyrinth alone gives a truth for.
FROM_SPECIMENS = (
    "cochlear_a",
    "cochlear_b",
    "cochlear_height",
    "cochlear_turns",
    "cochlear_lumen",
    "duct_length",
    "vestibule_length",
    "vestibule_width",
    "bone_island",
)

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
        bundle = kept_bundle(self.folds[ear.patient] if ear.patient else self.model, self.device)
        if not (shows_surroundings := ear.anatomy and not ear.malformation):
            bundle = replace(bundle, middle_ear=None, surroundings=None)
        assert bundle.ear
        evidence, _ = collect_evidence(bundle, ear.scan, frame, rng)
        resolution = resolution_at(ear.scan, transform(frame, bundle.ear.mean_labyrinth))
        if not ear.structures:
            return MeasuredEar(evidence, resolution, ear.patient)
        found = evidence.examination
        drawn = reordered(ear.landmarks, EAR, found.names)
        landmarks = np.where(present(drawn)[:, None], drawn, found.landmarks)
        truth = survey(bundle, _true_outlines(ear, bundle, frame), found.fitted, landmarks)
        # A real ear's outline says nothing of the canals around it, or of where the cochlea ends.
        names = [name for name, each in QUANTITIES.items() if shows_surroundings or not each.is_surgical]
        names = list(FROM_SPECIMENS) if ear.patient else names
        return MeasuredEar(evidence, resolution, ear.patient, ear.malformation, {n: truth.value(n) for n in names})


def _true_outlines(ear: EarCase, bundle: Bundle, frame: np.ndarray) -> list[Segmentation]:
    """One for each of the bundle's segmenters, as far as the truth is known."""
    assert ear.structures
    outlines = [Segmentation.of_labels(ear.structures, ear.outlined or INNER_EAR)]
    if ear.anatomy:
        anatomy = ear.anatomy.warped(partial(transform, np.linalg.inv(frame)))
        for spec in (each.network.spec for each in bundle.segmenters[1:]):
            grid, known = spec.block.grid, spec.structures[1:]
            labels = anatomy.label(grid[:3, 3], np.diag(grid)[:3], np.array(spec.block.shape[::-1]), known)
            outlines.append(Segmentation.of_labels(Volume(labels, frame @ grid), known).inside(ear.scan))
    return outlines
