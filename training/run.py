"""cases -> checked labels -> split by patient -> trained networks -> new bundle -> comparison with the old"""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from innerear.bundle.files import MANIFEST, SHIPPED_BUNDLE, save_bundle
from innerear.core.digests import digest
from innerear.core.errors import InputError
from innerear.networks.devices import choose_device, on_cpu_if_full
from innerear.storage.result_folder import check_free

from .bundles import load_starting_bundle, seen_by
from .calibration.new_bundle import build_bundles
from .cases.label_check import check_labels
from .cases.labelled import LabelledCase, find_cases
from .cases.patients import Patients, split_patients
from .evaluation.comparison import compare
from .evaluation.predict import predict
from .settings.config import choose_recipe, labels_of
from .settings.recipe import Recipe
from .stages import LANDMARK_SETS, STAGES, Stage
from .trainers.curves import plot_curves
from .trainers.training_run import ALL_PATIENTS, TrainingRun


def check(*, data: Path, model: Path | None, config: Path | None, device: str, jobs: int) -> None:
    """The options are those of `innerear-train check`."""
    model = model or SHIPPED_BUNDLE
    with tempfile.TemporaryDirectory() as work:
        _checked_cases(
            data, choose_recipe("fine-tune", config, load_starting_bundle(model)), model, Path(work), device, jobs
        )


def train(
    *,
    stage: str,
    only: Sequence[str] | None = None,
    data: Path | None,
    out: Path,
    overwrite: bool,
    model: Path | None,
    preset: str,
    config: Path | None,
    work: Path | None,
    device: str,
    jobs: int,
) -> None:
    """The options are those of `innerear-train STAGE`."""
    model, name = model or SHIPPED_BUNDLE, out.resolve().name
    work = work or out.resolve().with_name(f"{name}-work")
    old, chosen = load_starting_bundle(model), choose_device(device)
    recipe = choose_recipe(preset, config, old)
    check_free(out, overwrite, [MANIFEST])
    check_free(work, overwrite=True)
    stages = [each for each in STAGES if each.name in (only or [stage]) or (stage == "all" and not only)]
    if not recipe.landmark_sets:
        stages = [each for each in stages if each is not LANDMARK_SETS]
    if not stages:
        raise InputError("There is no landmark set to train. Define one in a file, and give it with --config.")
    has_sets = LANDMARK_SETS in stages
    if not data and (recipe.fine_tunes or has_sets):
        raise InputError("There are no cases to learn from. Give their folder with --data.")

    patients = Patients()
    if data:
        cases = _checked_cases(data, recipe, model, work, device, jobs)
        validating = recipe.validation_fraction if recipe.fine_tunes or has_sets else 0
        print(patients := split_patients(cases, seen_by(old), validating))
    # Landmark sets train first, so that a missing label is reported before hours of other training.
    stages = sorted(_teachable(stages, recipe, patients), key=lambda each: each is not LANDMARK_SETS)
    before = predict("old bundle", patients.held_out, model, work, device, jobs)

    # Other cases or settings get a folder of their own, so a run never resumes from another's weights.
    plan = (
        asdict(recipe),
        old.checksum,
        [[c.version for c in each] for each in (patients.training, patients.validation)],
    )
    checkpoints = work / f"checkpoints-{digest(plan)[:8]}"
    checkpoints.mkdir(parents=True, exist_ok=True)
    try:
        bundles = on_cpu_if_full(
            lambda each: build_bundles(TrainingRun(recipe, old, patients, checkpoints, each, jobs), stages, name),
            chosen,
        )
    finally:
        plot_curves(checkpoints, work / "curves.png")
    for fold, bundle in bundles.items():
        save_bundle(bundle, out if fold == ALL_PATIENTS else work / fold)
    print(f"Written to {out}, and the learning curves to {work / 'curves.png'}")
    if bundles[ALL_PATIENTS].calibration is not old.calibration:
        print("Its normal range is new. To fit that to this site's scans, run innerear-train calibrate on it.")

    if not patients.held_out:
        return print("No patient is new to the old bundle, so the two cannot be compared.")
    table = compare(patients.held_out, before, predict("new bundle", patients.held_out, out, work, device, jobs))
    text = f"Held out: {', '.join(case.name for case in patients.held_out)}\n\n{table}\n"
    (work / "comparison.md").write_text(text, encoding="utf-8")
    print(f"\n{text}")


def _checked_cases(data: Path, recipe: Recipe, model: Path, work: Path, device: str, jobs: int) -> list[LabelledCase]:
    cases = list(find_cases(data, {name: labels_of(each) for name, each in recipe.landmark_sets.items()}).values())
    predictions = predict("checking labels", cases, model, work, device, jobs)
    usable, remarks = check_labels(cases, predictions, recipe.landmark_sets)
    doubtful = {remark.case for remark in remarks if not remark.left_out}
    summary = f"{len(usable)} of {len(cases)} cases are usable; {len(doubtful)} of those have doubtful labels."
    text = "\n".join([*map(str, remarks), summary])
    (work / "labels.txt").write_text(text + "\n", encoding="utf-8")
    print(text)
    return usable


def _teachable(stages: list[Stage], recipe: Recipe, patients: Patients) -> list[Stage]:
    """Fine-tuning leaves a model alone unless a training case has the labels that it needs."""
    lacking = [
        stage
        for stage in stages
        # A landmark set that lacks labels is an error, which its trainer reports by the point's name.
        if recipe.fine_tunes and stage is not LANDMARK_SETS and not patients.only(stage.learns_from).training
    ]
    if lacking == stages:
        raise InputError(f"No training case has {lacking[0].needs}. Label more, or leave that model as it is.")
    for stage in lacking:
        print(f"No training case has {stage.needs}, so the {stage.name} model stays as it is.")
    return [stage for stage in stages if stage not in lacking]
