"""Puts the trained networks into a bundle, and measures anew whatever they have made stale."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

from innerear.anomaly.calibration import Calibration
from innerear.bundle.bundle import Bundle
from innerear.bundle.files import save_bundle
from innerear.core.atomic import UNFINISHED
from innerear.core.codec import encode
from innerear.networks.devices import CPU
from innerear.roi.plausibility import Confidence

from ..bundles import seen_by
from ..stages import ACCURACY, CALIBRATION, CONFIDENCE, HEAD_AGENTS, LANDMARK_SETS, SEGMENTER, Stage, stages_behind
from ..synthesis.datasets import normal_ear
from ..synthesis.requests import ear_requests, head_requests
from ..trainers.training_run import ALL_PATIENTS, TrainingRun
from ..workers import with_progress
from .accuracy import accuracy_tasks, measure_accuracy
from .confidence import HeadSearcher, matched_confidence
from .measuring import EarMeasurer, EarTask
from .normal_range import ENOUGH_PEOPLE, NormalEar, calibrate, learn_shapes

OLD = "old"  # in place of a fold's name, for the bundle that the run started from


def build_bundles(run: TrainingRun, stages: Sequence[Stage], name: str) -> dict[str, Bundle]:
    """Trains the stages. Returns the new bundle under ALL_PATIENTS, and one for each cross-validation fold.

    Args:
        run: The training run.
        stages: In the order in which to train them.
        name: Of the new bundle.
    """
    bundles = _trained(run, stages, name)
    stale = {measured for stage in stages for measured in stage.makes_stale}
    # The networks are saved and loaded first, so that everything is measured with the weights as they are stored.
    with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=run.checkpoints) as folder:
        saved, device = Path(folder), (run.device if run.jobs == 1 else CPU).type
        for fold, bundle in (bundles | {OLD: run.old}).items():
            save_bundle(bundle, saved / fold)
        confidence = _confidence(run, saved, device) if CONFIDENCE in stale else None
        folds = {patient: saved / fold for fold in bundles for patient in run.folds[fold]}
        measure = EarMeasurer(saved / ALL_PATIENTS, device, folds)
        normal_tasks = _calibration_tasks(run, stages) if CALIBRATION in stale else []
        normal = with_progress("normal range", measure, normal_tasks, run.jobs)
        tasks = accuracy_tasks(run.recipe.accuracy) if ACCURACY in stale else []
        simulated = with_progress("accuracy", measure, tasks, run.jobs)
    for fold, bundle in bundles.items():
        if confidence and bundle.head:
            bundle = replace(bundle, head=replace(bundle.head, confidence=confidence))
        if CALIBRATION in stale:
            kept = (ear for ear in normal if ear.patient not in run.folds[fold])
            ears = [NormalEar(ear.evidence.examination, ear.resolution, ear.patient) for ear in kept]
            bundle = calibrated_on(
                replace(bundle, calibration=_calibration(run, bundle, ears), site_calibration=None), ears
            )
        if ACCURACY in stale:
            bundle = replace(bundle, accuracy=measure_accuracy(simulated, normal, bundle))
        bundles[fold] = bundle
    return bundles


def calibrated_on(bundle: Bundle, ears: Sequence[NormalEar]) -> Bundle:
    """A copy of the bundle with a record of the patients whose `ears` a new calibration rests on."""
    # Beside a site's calibration, the general one stays in use.
    earlier = seen_by(bundle, CALIBRATION) if bundle.site_calibration else set()
    patients = {CALIBRATION: sorted({ear.patient for ear in ears if ear.patient} | earlier)}
    return replace(bundle, training=bundle.training | {"patients": bundle.training["patients"] | patients})


def _trained(run: TrainingRun, stages: Sequence[Stage], name: str) -> dict[str, Bundle]:
    """The bundles with their new networks, but still with the old calibration and accuracy."""
    trained = {stage: stage.train(run) for stage in stages}
    base, cross_validated = run.old, any(stage.cross_validated for stage in stages)
    if any(CALIBRATION in stage.makes_stale for stage in stages) and not run.recipe.fine_tunes:
        base = replace(base, ear=run.ear_agents, shape_models=learn_shapes(run.shapes))
    bundles: dict[str, Bundle] = {}
    for fold in run.folds if cross_validated else [ALL_PATIENTS]:
        own_name = name if fold == ALL_PATIENTS else f"{name}-{fold}"
        bundle = replace(base, name=own_name, training=_training_record(run, stages, run.folds[fold]))
        for stage, by_fold in trained.items():
            bundle = replace(bundle, **{stage.bundle_field: by_fold[fold if stage.cross_validated else ALL_PATIENTS]})
        bundles[fold] = bundle
    return bundles


def _training_record(run: TrainingRun, stages: Sequence[Stage], left_out: set[str]) -> dict[str, Any]:
    recipe, patients = run.recipe, dict(run.old.training["patients"])
    for stage in stages:
        used = {case.key for case in (*run.patients.training, *run.patients.validation) if stage.learns_from(case)}
        if stage.cross_validated:
            used -= left_out
        if stage.trainer == SEGMENTER.trainer and not recipe.segmenter_steps(stage.name)[1].training.real:
            used = set()
        keeps_old_weights = recipe.fine_tunes or stage is LANDMARK_SETS
        patients[stage.name] = sorted(used | (seen_by(run.old, stage.name) if keeps_old_weights else set()))
    based_on = {"name": run.old.name, "checksum": run.old.checksum}
    about = {"based_on": based_on, "stages": [stage.name for stage in stages], "recipe": encode(recipe)}
    return about | {"patients": patients, "left_out": sorted(left_out)}


def _calibration_tasks(run: TrainingRun, stages: Sequence[Stage]) -> list[EarTask]:
    """Patients who trained the old weights cannot be held out, so they do not calibrate."""
    from_scratch = [] if run.recipe.fine_tunes else [stage.name for stage in stages]
    seen = {key for name in stages_behind(CALIBRATION) if name not in from_scratch for key in seen_by(run.old, name)}
    cases = [case for case in run.patients.training if case.key not in seen]
    return [(normal_ear, request) for request in ear_requests(run.recipe.calibration, cases, attrgetter("normal_ears"))]


def _confidence(run: TrainingRun, saved: Path, device: str) -> Confidence:
    """From the validation scans, real and simulated, as the old and the new head agents search them."""
    requests = head_requests(run.recipe.head.validation, run.patients.only(HEAD_AGENTS.learns_from).validation)
    old, new = (
        [*chain(*with_progress("confidence", HeadSearcher(saved / name, device), requests, run.jobs))]
        for name in (OLD, ALL_PATIENTS)
    )
    return matched_confidence(run.old.head.confidence, old, new, may_tighten=not run.recipe.fine_tunes)


def _calibration(run: TrainingRun, bundle: Bundle, ears: Sequence[NormalEar]) -> Calibration:
    """A few real people cannot show that a lower threshold is safe."""
    calibration = calibrate(ears, bundle, run.old.calibration.normal.settings)
    if run.recipe.fine_tunes and len({ear.patient for ear in ears if ear.patient}) < ENOUGH_PEOPLE:
        return replace(calibration, threshold=max(calibration.threshold, run.old.calibration.threshold))
    return calibration
