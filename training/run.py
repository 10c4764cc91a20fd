"""cases -> checked labels -> split by patient -> trained networks -> new bundle -> comparison with the old"""

import tempfile
from dataclasses import asdict
from pathlib import Path

from innerear.bundle.bundle import MANIFEST, SHIPPED_BUNDLE, TENSORS, load_bundle, save_bundle
from innerear.core.digests import digest
from innerear.core.errors import InputError
from innerear.networks.devices import choose_device, on_cpu_if_full
from innerear.storage.result_folder import check_free

from .bundles import seen_by
from .calibration.finish import build_bundles
from .cases.label_check import check_labels
from .cases.labelled import Labelled, find_cases
from .cases.patients import Patients, split_patients
from .cases.predictions import predict
from .evaluation.comparison import compare
from .settings.config import choose_recipe, labels_of
from .settings.recipe import Recipe
from .trainers.build import LEARNS_FROM, TUNED, Build
from .trainers.curves import plot_curves

NEEDS = {
    "head": "confirmed or moved head landmarks",
    "ear": "an ear marked normal with confirmed or moved landmarks",
    "autoencoder": "an ear marked normal",
    "labyrinth": "a right_labyrinth.nrrd or left_labyrinth.nrrd",
}


def check(*, data: Path, model: Path | None, config: Path | None, device: str, jobs: int) -> None:
    model = model or SHIPPED_BUNDLE
    with tempfile.TemporaryDirectory() as work:
        _checked_cases(data, choose_recipe("fine-tune", config, load_bundle(model)), model, Path(work), device, jobs)


def train(
    *,
    stage: str,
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
    old, chosen = load_bundle(model), choose_device(device)
    recipe = choose_recipe(preset, config, old)
    check_free(out, overwrite, [TENSORS, MANIFEST])
    check_free(work, overwrite=True)
    if stage == "landmarks" and not recipe.landmark_sets:
        raise InputError("There is no landmark set to train. Define one in a file, and give it with --config.")
    has_sets = stage in ("all", "landmarks") and bool(recipe.landmark_sets)
    if not data and (recipe.fine_tunes or has_sets):
        raise InputError("There are no cases to learn from. Give their folder with --data.")

    patients = Patients()
    if data:
        cases = _checked_cases(data, recipe, model, work, device, jobs)
        print(patients := split_patients(cases, seen_by(old), validate=recipe.fine_tunes or has_sets))
    stages = _stages(stage, recipe, patients) + ["landmarks"] * has_sets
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
            lambda each: build_bundles(Build(recipe, old, patients, checkpoints, each, jobs), stages, name), chosen
        )
    finally:
        plot_curves(checkpoints, work / "curves.png")
    for fold, bundle in bundles.items():
        save_bundle(bundle, out if fold == TUNED else work / fold)
    print(f"Written to {out}, and the learning curves to {work / 'curves.png'}")
    if bundles[TUNED].calibration is not old.calibration:
        print("Its normal range is new. To fit that to this site's scans, run innerear-train calibrate on it.")

    if not patients.held_out:
        return print("No patient is new to the old bundle, so the two cannot be compared.")
    table = compare(patients.held_out, before, predict("new bundle", patients.held_out, out, work, device, jobs))
    text = f"Held out: {', '.join(case.name for case in patients.held_out)}\n\n{table}\n"
    (work / "comparison.md").write_text(text, encoding="utf-8")
    print(f"\n{text}")


def _checked_cases(data: Path, recipe: Recipe, model: Path, work: Path, device: str, jobs: int) -> list[Labelled]:
    cases = list(find_cases(data, {name: labels_of(each) for name, each in recipe.landmark_sets.items()}).values())
    predictions = predict("checking labels", cases, model, work, device, jobs)
    usable, remarks = check_labels(cases, predictions, recipe.landmark_sets)
    doubtful = {remark.case for remark in remarks if not remark.left_out}
    summary = f"{len(usable)} of {len(cases)} cases are usable; {len(doubtful)} of those have doubtful labels."
    text = "\n".join([*map(str, remarks), summary])
    (work / "labels.txt").write_text(text + "\n", encoding="utf-8")
    print(text)
    return usable


def _stages(asked: str, recipe: Recipe, patients: Patients) -> list[str]:
    """Fine-tuning leaves a model alone unless the cases have something to teach it."""
    wanted = [stage for stage in LEARNS_FROM if asked in (stage, "all")]
    lacking = {
        stage: f"No training case has {NEEDS[stage]}"
        for stage in wanted
        if recipe.fine_tunes and not patients.only(LEARNS_FROM[stage]).training
    }
    if wanted and len(lacking) == len(wanted) and not (asked == "all" and recipe.landmark_sets):
        raise InputError(f"{lacking[wanted[0]]}. Label more, or leave that model as it is.")
    for stage, reason in lacking.items():
        print(f"{reason}, so the {stage} model stays as it is.")
    return [stage for stage in wanted if stage not in lacking]
