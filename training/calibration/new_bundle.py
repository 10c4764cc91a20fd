"""Puts the trained networks into a bundle, and measures anew whatever they have made stale."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from innerear.anomaly.calibration import Calibration
from innerear.bundle.bundle import Bundle, save_bundle
from innerear.core.atomic import UNFINISHED
from innerear.core.codec import encode
from innerear.networks.devices import CPU

from ..bundles import seen_by
from ..stages import ACCURACY, CALIBRATION, LANDMARK_SETS, SEGMENTER, Stage, stages_behind
from ..synthesis.datasets import normal_ear
from ..synthesis.requests import ear_requests
from ..trainers.training_run import ALL_PATIENTS, TrainingRun
from ..workers import with_progress
from .accuracy import accuracy_tasks, measure_accuracy
from .measuring import EarMeasurer, EarTask, MeasuredEar
from .normal_range import ENOUGH_PEOPLE, NormalEar, calibrate, learn_shapes


def build_bundles(run: TrainingRun, stages: Sequence[Stage], name: str) -> dict[str, Bundle]:
    """Trains the stages. Returns the new bundle under ALL_PATIENTS, and one for each cross-validation fold.

    Args:
        run: The training run.
        stages: In the order in which to train them.
        name: Of the new bundle.
    """
    bundles = _trained(run, stages, name)
    stale = {measured for stage in stages for measured in stage.makes_stale}
    if not stale:
        return bundles
    normal, simulated = _measured(
        run,
        bundles,
        _calibration_tasks(run, stages) if CALIBRATION in stale else [],
        accuracy_tasks(run.recipe.accuracy) if ACCURACY in stale else [],
    )
    for fold, bundle in bundles.items():
        if CALIBRATION in stale:
            ears = [ear for ear in normal if ear.patient not in run.folds[fold]]
            bundle = with_calibration(bundle, _calibration(run, ears), ears)
        if ACCURACY in stale:
            bundle = replace(bundle, limits=measure_accuracy(simulated, bundle.calibration, bundle.ear.mean_positions))
        bundles[fold] = bundle
    return bundles


def with_calibration(bundle: Bundle, calibration: Calibration, ears: Sequence[NormalEar]) -> Bundle:
    """A copy of the bundle with this calibration, and with a record of the patients whose `ears` it rests on."""
    patients = bundle.training["patients"] | {CALIBRATION: sorted({ear.patient for ear in ears if ear.patient})}
    return replace(bundle, calibration=calibration, training=bundle.training | {"patients": patients})


def _trained(run: TrainingRun, stages: Sequence[Stage], name: str) -> dict[str, Bundle]:
    """The bundles with their new networks, but still with the old calibration and accuracy."""
    trained = {stage: stage.train(run) for stage in stages}
    base, cross_validated = run.old, any(stage.cross_validated for stage in stages)
    if cross_validated and not run.recipe.fine_tunes:
        base = replace(base, ear=replace(base.ear, mean_positions=run.mean_positions, shapes=learn_shapes(run.shapes)))
    bundles = {}
    for fold in run.folds if cross_validated else [ALL_PATIENTS]:
        own_name = name if fold == ALL_PATIENTS else f"{name}-{fold}"
        bundle = replace(base, name=own_name, training=_training_record(run, stages, run.folds[fold]))
        for stage, by_fold in trained.items():
            bundle = _with_field(bundle, stage.bundle_field, by_fold[fold if stage.cross_validated else ALL_PATIENTS])
        bundles[fold] = bundle
    return bundles


def _with_field(record: Any, dotted_name: str, value: Any) -> Any:
    """Like `dataclasses.replace`, for a field that may be nested."""
    name, _, inner = dotted_name.partition(".")
    return replace(record, **{name: _with_field(getattr(record, name), inner, value) if inner else value})


def _training_record(run: TrainingRun, stages: Sequence[Stage], left_out: set[str]) -> dict[str, Any]:
    recipe, patients = run.recipe, dict(run.old.training["patients"])
    for stage in stages:
        used = {case.key for case in (*run.patients.training, *run.patients.validation) if stage.learns_from(case)}
        if stage.cross_validated:
            used -= left_out
        elif stage is SEGMENTER and not recipe.labyrinth_tuning.training.real:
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


def _measured(
    run: TrainingRun, bundles: dict[str, Bundle], for_calibration: list[EarTask], for_accuracy: list[EarTask]
) -> tuple[list[NormalEar], list[MeasuredEar]]:
    """The bundles are saved and loaded first, so that the ears are measured with the weights as they are stored."""
    with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=run.checkpoints) as saved:
        for fold, bundle in bundles.items():
            save_bundle(bundle, Path(saved, fold))
        folds = {patient: Path(saved, fold) for fold in bundles for patient in run.folds[fold]}
        measure = EarMeasurer(Path(saved, ALL_PATIENTS), (run.device if run.jobs == 1 else CPU).type, folds)
        normal = with_progress("normal range", measure, for_calibration, run.jobs)
        simulated = with_progress("accuracy", measure, for_accuracy, run.jobs)
    return [NormalEar(ear.evidence.examination, ear.resolution, ear.patient) for ear in normal], simulated


def _calibration(run: TrainingRun, ears: Sequence[NormalEar]) -> Calibration:
    """A few real people cannot show that a lower threshold is safe."""
    calibration = calibrate(ears, run.mean_positions)
    if run.recipe.fine_tunes and len({ear.patient for ear in ears if ear.patient}) < ENOUGH_PEOPLE:
        return replace(calibration, threshold=max(calibration.threshold, run.old.calibration.threshold))
    return calibration
