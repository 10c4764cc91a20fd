"""Runs trials, and writes their tables, plots and rows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from innerear.bundle.files import MANIFEST, SHIPPED_BUNDLE, kept_bundle
from innerear.core.errors import InputError
from innerear.core.tables import write_table
from innerear.storage.result_folder import check_free

from ..bundles import seen_by
from ..cases.labelled import find_cases
from ..stages import ACCURACY, CALIBRATION, HEAD_AGENTS, stages_behind
from ..workers import with_progress
from .bones import bone_trials
from .crops import crop_trials
from .finished import batch_rows
from .plots import draw_plots
from .real import ALTERED, SEEN, BundleChoice, altered_trials, apply_labels, labelled_trials, rotation_trials
from .shapes import shape_trials
from .simulated import simulated_trials
from .stability import stability_trials
from .tables import summarise
from .trials import Row, Trial, observe

SUMMARY = "evaluation.md"


def evaluate(
    *,
    data: Path | None,
    out: Path,
    overwrite: bool,
    model: Path | None,
    batch: Path | None = None,
    seeds: int = 0,
    labels: Path | None,
    split: str | None,
    held_out: Path | None,
    altered: bool,
    rotations: str | None,
    shapes: bool,
    heads: int,
    ears: int,
    export_runs: bool,
    device: str,
    jobs: int,
) -> None:
    """The options are those of `innerear-train evaluate`."""
    check_free(out, overwrite, [SUMMARY])
    if split and not labels:
        raise InputError("--split needs --labels, whose `split` column names the splits.")
    if batch:
        if data or heads or ears or altered or rotations or shapes or seeds or export_runs:
            raise InputError("--batch measures finished results, so it goes only with --labels and --split.")
        write_evaluation([], batch_rows(batch, labels, split), out)
        return print(f"Written to {out / SUMMARY}")
    if not data and (labels or seeds or altered or rotations or shapes or not (heads or ears)):
        raise InputError("There are no cases to measure. Give --data or --batch, or only --heads or --ears.")
    model = model or SHIPPED_BUNDLE
    bundle = kept_bundle(model, device)
    trials: list[Trial] = []
    note = ""
    if data:
        cases, models = (
            apply_labels(labels, data, split) if labels else find_cases(data),
            _models(model, held_out, device),
        )
        if rotations and rotations not in cases:
            raise InputError(f"There is no case {rotations!r} to rotate. Choose from: {', '.join(cases)}.")
        trials += [*labelled_trials(cases, models), *crop_trials(cases, models, altered)]
        if altered:
            trials += altered_trials(cases, models)
            seen = sum(models.for_ears(case, ALTERED)[0] == SEEN for case in cases.values())
            note = f"The altered cohorts leave out the {seen} of {len(cases)} cases that were {SEEN}.\n\n"
        trials += rotation_trials(cases[rotations], model, bundle) if rotations else []
        trials += [*shape_trials(data, model), *bone_trials(data, model)] if shapes else []
        trials += stability_trials(cases, models, seeds) if seeds else []
    trials += simulated_trials(heads, ears, model)
    write_evaluation(*run_trials(trials, device, jobs, out / "runs" if export_runs else None), out, note)
    print(f"Written to {out / SUMMARY}")


def _models(model: Path, work: Path | None, device: str) -> BundleChoice:
    folds = sorted(path.parent for path in work.glob(f"fold_*/{MANIFEST}")) if work else []
    if work and not folds:
        raise InputError(f"{work} holds no folds. Give the work folder of `innerear-train all`.")
    held_out = {patient: fold for fold in folds for patient in kept_bundle(fold, device).training["left_out"]}
    bundle, ear_stages = kept_bundle(model, device), [*stages_behind(ACCURACY), CALIBRATION]
    inherited = {key for key, fold in held_out.items() if key in seen_by(kept_bundle(fold, device), *ear_stages)}
    return BundleChoice(model, seen_by(bundle, HEAD_AGENTS.name), seen_by(bundle, *ear_stages), held_out, inherited)


def run_trials(
    trials: Sequence[Trial], device: str, jobs: int, runs: Path | None = None
) -> tuple[list[Row], list[Row]]:
    """The rows of the heads and of the ears.

    Args:
        trials: The scans to analyse.
        device: auto, cpu or cuda.
        jobs: How many processes.
        runs: A folder for the agents' positions and Q-values.
    """
    heads, ears = [], []
    observations = with_progress("scans", partial(observe, device=device, keep_runs=bool(runs)), trials, jobs)
    for trial, seen in zip(trials, observations, strict=True):
        heads += [seen.head] if seen.head else []
        ears += seen.ears
        if runs and seen.runs:
            runs.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(runs / f"{trial.case.replace('/', '_')}.npz", allow_pickle=False, **seen.runs)
    return heads, ears


def write_evaluation(heads: list[Row], ears: list[Row], out: Path, note: str = "") -> None:
    """Writes the summary, its plots and the rows as CSV.

    Args:
        heads: A row for each scan that has head landmarks.
        ears: A row for each ear.
        out: The evaluation's folder.
        note: Markdown that goes above the tables.
    """
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in {"heads.csv": heads, "ears.csv": ears}.items():
        with (out / name).open("w", encoding="utf-8", newline="") as file:
            write_table(file, list(dict.fromkeys(key for row in rows for key in row)), rows)
    pictures = "".join(f"\n![{path.stem}]({path.name})\n" for path in draw_plots(heads, ears, out))
    (out / SUMMARY).write_text(f"# Evaluation\n\n{note}{summarise(heads, ears)}{pictures}", encoding="utf-8")
