"""Puts the trained networks into a bundle, and measures anew whatever they have made stale."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from innerear.anomaly.calibration import Calibration
from innerear.bundle.bundle import Bundle, save_bundle
from innerear.core.atomic import UNFINISHED
from innerear.networks.devices import CPU

from ..bundles import seen_by
from ..synthesis.datasets import normal_ear
from ..trainers.build import LEARNS_FROM, TUNED, Build
from ..workers import with_progress
from .accuracy import accuracy_jobs, measure_accuracy
from .examiner import Examined, Examiner, Job
from .normal_range import ENOUGH_PEOPLE, NormalEar, calibrate, learn_shapes


def build_bundles(build: Build, stages: Sequence[str], name: str) -> dict[str, Bundle]:
    """By fold: TUNED is the new bundle, and each other one has ear models and a normal range without some patients."""
    bundles = _assembled(build, stages, name)
    if not {"ear", "autoencoder", "labyrinth"} & {*stages}:
        return bundles
    recalibrates = bool({"ear", "autoencoder"} & {*stages})
    normal, simulated = _examined(build, bundles, _calibration_jobs(build, stages) if recalibrates else [])
    for fold, bundle in bundles.items():
        if recalibrates:
            ears = [ear for ear in normal if ear.patient not in build.folds[fold]]
            bundle = with_calibration(bundle, _calibration(build, ears), ears)
        bundles[fold] = replace(
            bundle, limits=measure_accuracy(simulated, bundle.calibration, bundle.ear.mean_positions)
        )
    return bundles


def with_calibration(bundle: Bundle, calibration: Calibration, ears: Sequence[NormalEar]) -> Bundle:
    patients = bundle.training["patients"] | {"calibration": sorted({ear.patient for ear in ears if ear.patient})}
    return replace(bundle, calibration=calibration, training=bundle.training | {"patients": patients})


def _assembled(build: Build, stages: Sequence[str], name: str) -> dict[str, Bundle]:
    """Still with the old calibration and limits."""
    old, recipe = build.old, build.recipe
    sets = {each: build.landmark_set(each) for each in recipe.landmark_sets if "landmarks" in stages}
    head = build.head() if "head" in stages else old.head
    agents = build.ear() if "ear" in stages else {}
    autoencoders = build.autoencoder() if "autoencoder" in stages else {}
    segmenter = build.labyrinth() if "labyrinth" in stages else old.segmenter
    ear = old.ear
    if (agents or autoencoders) and not recipe.fine_tunes:
        ear = replace(ear, mean_positions=build.mean_positions, shapes=learn_shapes(build.shapes))
    return {
        fold: replace(
            old,
            name=name if fold == TUNED else f"{name}-{fold}",
            head=head,
            ear=replace(ear, agents=agents.get(fold, ear.agents), autoencoder=autoencoders.get(fold, ear.autoencoder)),
            segmenter=segmenter,
            landmark_sets=old.landmark_sets | sets,
            training=_record(build, stages, build.folds[fold]),
        )
        for fold in (agents or autoencoders or [TUNED])
    }


def _record(build: Build, stages: Sequence[str], left_out: set[str]) -> dict[str, Any]:
    recipe, patients = build.recipe, dict(build.old.training["patients"])
    for stage in stages:
        uses = LEARNS_FROM.get(stage, lambda case: [points for points in case.sets.values() if any(points.values())])
        met = {case.key for case in (*build.patients.training, *build.patients.validation) if uses(case)}
        if stage in ("ear", "autoencoder"):
            met -= left_out
        elif stage == "labyrinth" and not recipe.labyrinth_tuning.training.real:
            met = set()
        inherits = recipe.fine_tunes or stage == "landmarks"
        patients[stage] = sorted(met | (seen_by(build.old, stage) if inherits else set()))
    based_on = {"name": build.old.name, "checksum": build.old.checksum}
    about = {"based_on": based_on, "stages": list(stages), "recipe": asdict(recipe)}
    return about | {"patients": patients, "left_out": sorted(left_out)}


def _calibration_jobs(build: Build, stages: Sequence[str]) -> list[Job]:
    """No fold can forget a patient whom the weights that it started from have met."""
    inherited = [stage for stage in ("ear", "autoencoder") if build.recipe.fine_tunes or stage not in stages]
    known = {key for stage in inherited for key in seen_by(build.old, stage)}
    cases = [case for case in build.patients.training if case.key not in known]
    return [(normal_ear, draw) for draw in build.recipe.calibration.ears(cases, attrgetter("normal_ears"))]


def _examined(build: Build, bundles: dict[str, Bundle], jobs: list[Job]) -> tuple[list[NormalEar], list[Examined]]:
    """Those jobs' ears, and the ears for the limits; each by the networks as a saved bundle gives them back."""
    with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=build.checkpoints) as drafts:
        for fold, bundle in bundles.items():
            save_bundle(bundle, Path(drafts, fold))
        folds = {patient: Path(drafts, fold) for fold in bundles for patient in build.folds[fold]}
        examiner = Examiner(Path(drafts, TUNED), (build.device if build.jobs == 1 else CPU).type, folds)
        normal = with_progress("normal range", examiner, jobs, build.jobs)
        simulated = with_progress("limits", examiner, accuracy_jobs(build.recipe.limits), build.jobs)
    return [NormalEar(ear.evidence.examination, ear.resolution, ear.patient) for ear in normal], simulated


def _calibration(build: Build, ears: Sequence[NormalEar]) -> Calibration:
    """A few real people cannot show that a lower threshold is safe."""
    calibration = calibrate(ears, build.mean_positions)
    if build.recipe.fine_tunes and len({ear.patient for ear in ears if ear.patient}) < ENOUGH_PEOPLE:
        return replace(calibration, threshold=max(calibration.threshold, build.old.calibration.threshold))
    return calibration
