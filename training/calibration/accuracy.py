"""Measures what a calibrated bundle can show at each slice thickness."""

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
from .measuring import FROM_SPECIMENS, EarTask, MeasuredEar

# Simulated errors flatter the models: no caliper is trusted to less than this fraction of the slice thickness.
LEAST_ERROR = 0.2
ENOUGH_OUTLINES = 3  # real ears at each thickness


def accuracy_tasks(scans: ScanSet) -> list[EarTask]:
    """For each thickness: `scans.simulated` ears of each malformation, and twice as many normal ones."""
    seeds = count(scans.first_seed)
    kinds = product(range(scans.simulated), (*MALFORMATIONS, None, None), range(len(THICKNESSES)))
    return [
        (partial(ear_of_thickness, malformation=name, band=band), ScanRequest(next(seeds))) for _, name, band in kinds
    ]


def measure_accuracy(ears: Sequence[MeasuredEar], real: Sequence[MeasuredEar], bundle: Bundle) -> Accuracy:
    """Each measurement's error and each malformation's sensitivity, by slice thickness.

    Args:
        ears: The results of `accuracy_tasks`.
        real: Real ears that their networks had not seen. Without enough outlined ones, the bundle's real errors stay.
        bundle: With the networks that measured them, and its calibration.
    """
    bands, old = _by_thickness(ears), bundle.accuracy
    errors = {name: _expected_errors(name, bands) for name, quantity in QUANTITIES.items() if quantity.has_truth}
    outlined = _by_thickness([ear for ear in real if ear.patient and ear.true_values])
    if min(map(len, outlined)) >= ENOUGH_OUTLINES:
        from_specimens = {name: _expected_errors(name, outlined) for name in FROM_SPECIMENS}
    else:
        from_specimens = {name: old.errors[name] for name in old.from_specimens}
    networks = checksums(bundle, networks_behind(ACCURACY))
    accuracy = Accuracy(networks, THICKNESSES, errors | from_specimens, {}, list(from_specimens))
    bundle = replace(bundle, accuracy=accuracy)

    def is_atypical(ear: MeasuredEar) -> bool:
        calibration = bundle.calibration_for(ear.evidence.examination, ear.resolution)
        return (
            score_evidence(Ear("located", resolution=ear.resolution), ear.evidence, bundle, calibration).verdict
            == "atypical"
        )

    def sensitivity(ears: list[MeasuredEar]) -> float:
        """0 without ears, so that an untested class is never ruled out."""
        return round(sum(map(is_atypical, ears)) / max(len(ears), 1), 3)

    return replace(
        accuracy,
        sensitivities={
            name: [sensitivity([e for e in own if e.malformation == name]) for own in bands] for name in MALFORMATIONS
        },
    )


def _by_thickness(ears: Sequence[MeasuredEar]) -> list[list[MeasuredEar]]:
    return [[ear for ear in ears if band(ear.resolution, THICKNESSES) == index] for index in range(len(THICKNESSES))]


def _expected_errors(name: str, bands: Sequence[Sequence[MeasuredEar]]) -> list[float]:
    """The errors' deviation, from their 80th percentile: the few gross ones come from grossly malformed ears."""
    errors = []
    for ears, thickness in zip(bands, THICKNESSES, strict=True):
        surveys = [(ear.evidence.survey, ear.true_values) for ear in ears]
        pairs = [(survey.value(name), truth.get(name)) for survey, truth in surveys if survey and truth]
        misses = [abs(found - true) for found, true in pairs if found is not None and true is not None and found + true]
        errors.append(round(max(float(np.quantile(misses or [thickness], 0.8)) / 1.28, LEAST_ERROR * thickness), 2))
    return np.maximum.accumulate(errors).tolist()  # a coarser scan is never the more exact
