"""Trials of whether a normal head's verdict holds still: under other seeds, and in degraded copies of its scan."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from innerear.catalogue.landmarks import SIDES
from innerear.core.geometry import MIRROR, affine_of
from innerear.scan.volume import Volume
from innerear.simulate.scanner import Scanner, reconstruct

from ..cases.labelled import LabelledCase
from .real import BundleChoice
from .trials import Subject, Trial

SEEDS, DEGRADED = "normal heads under other seeds", "normal heads, degraded"
WINDOW = (-1300, 2700)  # HU


def _in_8_bits(scan: Volume) -> Volume:
    return replace(scan, voxels=np.interp(scan.voxels, WINDOW, (0, 255)).round().astype(np.uint8))


def _rescanned(scan: Volume, blur: float = 0, streaks: float = 0) -> Volume:
    scanner = Scanner(blur=blur, sharpening=0, noise=5, streaks=streaks)
    return reconstruct(replace(scan, voxels=scan.voxels.astype(np.float32)), scanner, np.random.default_rng(0))


DEGRADATIONS: dict[str, Callable[[Volume], Volume]] = {
    "mirrored": lambda scan: Volume(scan.voxels, affine_of(MIRROR) @ scan.affine),
    "8-bit bone window": _in_8_bits,
    "soft kernel": partial(_rescanned, blur=0.6),
    "streaks": partial(_rescanned, streaks=200),
}


def stability_trials(cases: dict[str, LabelledCase], models: BundleChoice, seeds: int) -> Iterator[Trial]:
    """For each head whose ears are both normal."""
    for name, case in cases.items():
        if not case.has_head or len(case.normal_ears) < len(SIDES):
            continue
        labels, model = dict.fromkeys(SIDES, "normal"), models.for_ears(case, SEEDS)[1]
        for seed in range(1, seeds + 1):
            yield Trial(SEEDS, f"{name}_{seed}", case.patient, partial(Subject, case.source), labels, model, seed=seed)
        for kind in DEGRADATIONS:
            subject = partial(_degraded, case, kind)
            yield Trial(DEGRADED, f"{name}_{kind}", case.patient, subject, labels, model, {"protocol": kind})


def _degraded(case: LabelledCase, kind: str) -> Subject:
    return Subject(DEGRADATIONS[kind](case.load().scan))
