"""Times a few updates of each trainer, and from those projects how long a whole preset takes."""

import io
import os
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from innerear.bundle.files import SHIPPED_BUNDLE

from ..bundles import load_starting_bundle
from ..calibration.accuracy import accuracy_tasks
from ..calibration.measuring import EarMeasurer
from ..cases.patients import Patients
from ..settings.presets import SKIPPED
from ..settings.recipe import Recipe, ScanSet, Schedule, SegmenterRecipe
from ..stages import AUTOENCODER, EAR_AGENTS, HEAD_AGENTS, SEGMENTER, Stage
from ..synthesis.datasets import any_ear, head_case, normal_ear
from ..synthesis.requests import ScanRequest
from ..trainers.checkpoints import learning_curve
from ..trainers.dqn import EXPLORE_EVERY
from ..trainers.training_run import TrainingRun
from .scans import SEED


@dataclass(frozen=True)
class Pace:
    unit: str
    per_second: float
    minutes: float  # for the preset's whole stage


def time_trainers(recipe: Recipe, folder: Path, device: torch.device) -> dict[str, Pace]:
    """The pace of each part of training, by its title.

    Args:
        recipe: The preset whose batches and sizes are timed.
        folder: For checkpoints.
        device: To train on.
    """
    run = TrainingRun(_brief(recipe), load_starting_bundle(), Patients(), folder, device)

    def pace(stage: Stage, unit: str, each: int, schedule: Schedule, tunings: list[Schedule]) -> Pace:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            stage.train(run)
        rate = schedule.batch / learning_curve(run.checkpoint(stage.name))[-1].seconds
        return Pace(unit, each * rate, sum(s.updates * s.batch for s in (schedule, *tunings)) / rate / 60)

    head, ear, folds = recipe.head, recipe.ear, 1 + recipe.folds
    return {
        "Head agents": pace(HEAD_AGENTS, "states", len(head.architecture.landmarks), head.schedule, []),
        "Ear agents": pace(
            EAR_AGENTS, "states", len(ear.architecture.landmarks), ear.schedule, [recipe.ear_tuning] * folds
        ),
        "Autoencoder": pace(AUTOENCODER, "ears", 1, recipe.autoencoder, [recipe.autoencoder_tuning] * folds),
        "Segmenter": pace(SEGMENTER, "ears", 1, recipe.labyrinth.schedule, [recipe.labyrinth_tuning.schedule]),
        "Making their scans": _making(recipe),
        "Calibration and accuracy": _calibrating(recipe, device),
    }


def _brief(recipe: Recipe) -> Recipe:
    """Two stretches of updates with the preset's batches; the first warms up."""

    def brief(schedule: Schedule, updates: int) -> Schedule:
        return replace(schedule, updates=2 * updates, validate_every=updates)

    few, one = ScanSet(SEED, 3), ScanSet(SEED, 1)
    return replace(
        recipe,
        head=replace(recipe.head, training=few, validation=one, schedule=brief(recipe.head.schedule, EXPLORE_EVERY)),
        ear=replace(recipe.ear, training=few, validation=one, schedule=brief(recipe.ear.schedule, EXPLORE_EVERY)),
        autoencoder=brief(recipe.autoencoder, 6),
        labyrinth=SegmenterRecipe(few, one, brief(recipe.labyrinth.schedule, 6)),
        ear_tuning=SKIPPED,
        autoencoder_tuning=SKIPPED,
        labyrinth_tuning=SegmenterRecipe(one, one, SKIPPED),
    )


def _making(recipe: Recipe) -> Pace:
    """Normal ears count twice, since the ear agents and the autoencoder each make their own."""
    counts: dict[Callable[[ScanRequest], Any], int] = {
        head_case: _people(recipe.head.training),
        normal_ear: 2 * 2 * _people(recipe.ear.training),
        any_ear: 2 * (_people(recipe.labyrinth.training) + _people(recipe.labyrinth_tuning.training)),
    }
    requests = [ScanRequest(SEED + n) for n in range(8)]
    seconds = sum(count * _seconds_each(make, requests) for make, count in counts.items())
    return Pace("scans", sum(counts.values()) / seconds, seconds / 60)


def _calibrating(recipe: Recipe, device: torch.device) -> Pace:
    tasks = accuracy_tasks(recipe.accuracy)
    seconds = _seconds_each(EarMeasurer(SHIPPED_BUNDLE, device.type), tasks[:: max(1, len(tasks) // 11)])
    return Pace("ears", 1 / seconds, (len(tasks) + 2 * _people(recipe.calibration)) * seconds / 60)


def _people(scans: ScanSet) -> int:
    return scans.simulated + scans.real


def _seconds_each(function: Callable[[Any], Any], inputs: list[Any]) -> float:
    """Timed on one thread, and shared among the cores as `--jobs` would."""
    threads, began = torch.get_num_threads(), time.perf_counter()
    torch.set_num_threads(1)
    for each in inputs:
        function(each)
    torch.set_num_threads(threads)
    return (time.perf_counter() - began) / len(inputs) / (os.cpu_count() or 1)
