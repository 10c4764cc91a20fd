"""Trials on crops of real labyrinths: alone, and set into simulated heads with and without a malformation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from innerear.catalogue.landmarks import Side
from innerear.simulate.scanner import Scanner

from ..cases.labelled import LabelledCase
from ..synthesis.carving import CARVINGS, TEST_WAY, carved
from ..synthesis.crops import Crop, set_into, simulated_host
from ..synthesis.grafts import with_artificial_aplasia, with_dense_aplasia
from .real import BundleChoice
from .simulated import FIRST_TEST_SEED
from .trials import Subject, Trial

ALONE = "real crops, alone"
# The specimens are sharp and noisy already, so little is added.
IN_HEADS = {
    "real crops in heads, 0.2 mm": Scanner(pixel=0.2, slice=0.2, blur=0, sharpening=0, noise=25),
    "real crops in heads, 0.4 x 0.4 x 0.6 mm": Scanner(pixel=0.4, slice=0.6, blur=0.15, sharpening=0, noise=30),
}
CARVED = "real crops in heads, carved, 0.2 x 0.2 x 0.4 mm"
CARVED_SCANNER = Scanner(pixel=0.2, slice=0.4, blur=0.1, sharpening=0, noise=30)
WIDTH = 38.0  # mm


def crop_trials(cases: dict[str, LabelledCase], models: BundleChoice, altered: bool) -> Iterator[Trial]:
    """Each crop as it is; and each normal one in a head at two resolutions.

    Args:
        cases: By name. Those that have a head are passed over.
        models: Chooses a bundle that has not seen the crop.
        altered: Whether to add both aplasias and each carving, for each crop that has an outline.
    """
    for number, (name, case) in enumerate(cases.items()):
        for side in () if case.has_head else case.located_ears:
            cohort, model = models.for_ears(case, ALONE)
            yield Trial(cohort, name, case.patient, partial(_alone, case, side), {side: case.label(side)}, model)
            labels = ["normal", *["artificial_aplasia", "dense_aplasia"] * (altered and side in case.outlined_ears)]
            for title, label in product(IN_HEADS, labels) if side in case.normal_ears and cohort == ALONE else ():
                subject = partial(_in_head, case, side, FIRST_TEST_SEED + 60_000 + number, title, label)
                yield Trial(
                    title, f"{name}_{label}_{IN_HEADS[title].slice}", case.patient, subject, {side: label}, model
                )
            for label in CARVINGS if len(labels) > 1 and side in case.normal_ears and cohort == ALONE else ():
                subject = partial(_carved, case, side, FIRST_TEST_SEED + 61_000 + number, label)
                yield Trial(CARVED, f"{name}_{label}", case.patient, subject, {side: label}, model)


def _carved(case: LabelledCase, side: Side, seed: int, label: str) -> Subject:
    rng = np.random.default_rng([seed, *label.encode()])
    crop = carved(Crop.of(case, side).with_fluid(), label, TEST_WAY, rng)
    return Subject(set_into(crop, simulated_host(seed, side, WIDTH), CARVED_SCANNER, WIDTH, rng)[0].scan)


def _alone(case: LabelledCase, side: Side) -> Subject:
    labyrinths = {side: outline} if (outline := case.labyrinth(side)) else {}
    return Subject(case.source, None, case.ears, labyrinths, side=side)


def _in_head(case: LabelledCase, side: Side, seed: int, title: str, label: str) -> Subject:
    crop, rng = Crop.of(case, side).with_fluid(), np.random.default_rng(seed)
    scan = set_into(crop, simulated_host(seed, side, WIDTH), IN_HEADS[title], WIDTH, rng)[0].scan
    if label == "normal" or not crop.outline:
        return replace(_alone(case, side), scan=scan, side=None)
    is_dense = label == "dense_aplasia"
    return Subject(
        with_dense_aplasia(scan, crop.outline) if is_dense else with_artificial_aplasia(scan, crop.outline, rng)
    )
