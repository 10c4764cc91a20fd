"""Measures, on simulated ears, what a calibrated bundle can show at each slice thickness."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count, product

import numpy as np

from innerear.assessment import score_evidence
from innerear.bundle.accuracy import Accuracy, band
from innerear.bundle.bundle import Bundle
from innerear.bundle.files import checksums
from innerear.catalogue.malformations import MALFORMATIONS
from innerear.catalogue.measurements import QUANTITIES
from innerear.records.result import Ear

from ..settings.recipe import ScanSet
from ..stages import ACCURACY, networks_behind
from ..synthesis.datasets import THICKNESSES, ear_of_thickness
from ..synthesis.requests import ScanRequest
from .measuring import EarTask, MeasuredEar

# Simulated errors flatter the models: no caliper is trusted to less than this fraction of the slice thickness.
LEAST_ERROR = 0.2


def accuracy_tasks(scans: ScanSet) -> list[EarTask]:
    """For each thickness: `scans.simulated` ears of each malformation, and twice as many normal ones."""
    seeds = count(scans.first_seed)
    kinds = product(range(scans.simulated), (*MALFORMATIONS, None, None), range(len(THICKNESSES)))
    return [
        (partial(ear_of_thickness, malformation=name, band=band), ScanRequest(next(seeds))) for _, name, band in kinds
    ]


def measure_accuracy(ears: Sequence[MeasuredEar], bundle: Bundle) -> Accuracy:
    """Each measurement's error and each malformation's sensitivity, by slice thickness.

    Args:
        ears: The results of `accuracy_tasks`.
        bundle: With the networks that measured them, and its calibration.
    """
    bands = [[ear for ear in ears if band(ear.resolution, THICKNESSES) == index] for index in range(len(THICKNESSES))]
    errors = {
        name: [_expected_error(name, own, thickness) for own, thickness in zip(bands, THICKNESSES, strict=True)]
        for name in QUANTITIES
    }

    accuracy = Accuracy(checksums(bundle, networks_behind(ACCURACY)), THICKNESSES, errors, {})
    bundle = replace(bundle, accuracy=accuracy)

    def sensitivity(ears: list[MeasuredEar]) -> float:
        """The fraction called atypical. 0 without ears, so that an untested class is never ruled out."""
        scored = (score_evidence(Ear("located", resolution=e.resolution), e.evidence, bundle) for e in ears)
        return round(sum(ear.verdict == "atypical" for ear in scored) / max(len(ears), 1), 3)

    return replace(
        accuracy,
        sensitivities={
            name: [sensitivity([e for e in own if e.malformation == name]) for own in bands] for name in MALFORMATIONS
        },
    )


def _expected_error(name: str, ears: Sequence[MeasuredEar], thickness: float) -> float:
    """The errors' deviation, from their 80th percentile: the few gross ones come from grossly malformed ears."""
    surveys = [(ear.evidence.survey, ear.true_values) for ear in ears]
    pairs = [(survey.value(name), true_values[name]) for survey, true_values in surveys if survey and true_values]
    misses = [abs(found - true) for found, true in pairs if found is not None and true is not None]
    return round(max(float(np.quantile(misses or [thickness], 0.8)) / 1.28, LEAST_ERROR * thickness), 2)
