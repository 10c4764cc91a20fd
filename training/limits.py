"""Measures, on simulated ears, what a calibrated bundle can show at each slice thickness."""

from collections.abc import Sequence
from functools import partial
from itertools import count, product

import numpy as np

from innerear.anomaly.calibration import Calibration
from innerear.assessment import weigh
from innerear.labyrinth.quantities import QUANTITIES
from innerear.models.limits import THICKNESSES, Limits, band
from innerear.results.types import Ear
from innerear.simulate import MALFORMATIONS

from .datasets import Draw, Split, ear_of_thickness
from .examiner import Examined, Job

# Simulated errors flatter the models: no caliper is trusted to less than this share of the slice thickness.
LEAST_ERROR = 0.2


def limit_jobs(split: Split) -> list[Job]:
    seeds = count(split.first_seed)
    kinds = product(range(split.simulated), (*MALFORMATIONS, None, None), range(len(THICKNESSES)))
    return [(partial(ear_of_thickness, malformation=name, band=band), Draw(next(seeds))) for _, name, band in kinds]


def measure_limits(ears: Sequence[Examined], calibration: Calibration, homes: np.ndarray) -> Limits:
    bands = [[ear for ear in ears if band(ear.resolution) == index] for index in range(len(THICKNESSES))]
    errors = {
        name: [_expected_error(name, own, thickness) for own, thickness in zip(bands, THICKNESSES, strict=True)]
        for name in QUANTITIES
    }

    def flagged(ears: list[Examined]) -> float:
        """0 without ears: what was not measured is not ruled out."""
        weighed = (
            weigh(Ear("located", resolution=e.resolution), e.evidence, calibration, Limits(errors, {}), homes)
            for e in ears
        )
        return round(sum(ear.verdict == "atypical" for ear in weighed) / max(len(ears), 1), 3)

    return Limits(
        errors, {name: [flagged([e for e in own if e.malformation == name]) for own in bands] for name in MALFORMATIONS}
    )


def _expected_error(name: str, ears: Sequence[Examined], thickness: float) -> float:
    """The errors' deviation, from their 80th percentile: the few gross ones come from grossly malformed ears."""
    pairs = [(ear.evidence.survey.value(name), ear.true_values[name]) for ear in ears if ear.true_values]
    misses = [abs(found - true) for found, true in pairs if found is not None and true is not None]
    return round(max(float(np.quantile(misses or [thickness], 0.8)) / 1.28, LEAST_ERROR * thickness), 2)
