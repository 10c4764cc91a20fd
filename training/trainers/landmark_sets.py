"""Trains agents for a user's own landmark sets."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from innerear.agents.ear import named_positions
from innerear.agents.landmark_set import LandmarkSet, set_frames, set_labels
from innerear.agents.search import SearchSettings
from innerear.catalogue.landmarks import from_named
from innerear.core.errors import InputError
from innerear.core.geometry import present, transform
from innerear.networks.q_network import QNetwork

from ..cases.labelled import LabelledCase
from ..settings.recipe import SetRecipe
from ..stages import Stage
from ..synthesis.datasets import EarCase
from .agents import dqn_trainer, ear_validation
from .checkpoints import finished, load_best, train
from .normal_ears import LoadedEar
from .training_run import ALL_PATIENTS, TrainingRun

# A new set's bundle stores these.
SEARCH = SearchSettings(runs=5, start_scatter=1.5, max_steps=40, refinements=2, settled=0, refinements_are_states=False)
MOST_DOUBT, MOST_SPREAD = 0.78, 3.0


def train_landmark_sets(run: TrainingRun, _stage: Stage) -> dict[str, dict[str, LandmarkSet]]:
    """Trains each set of the recipe, as `Stage.train` asks, and keeps the old bundle's other sets."""
    return {ALL_PATIENTS: run.old.landmark_sets | {name: _train_set(run, name) for name in run.recipe.landmark_sets}}


def _train_set(run: TrainingRun, name: str) -> LandmarkSet:
    recipe, checkpoint = run.recipe.landmark_sets[name], run.checkpoint("set", name)
    starts, old = _median_positions(run.patients.training, name, recipe), run.old.landmark_sets.get(name)
    fits = old is not None and (old.network.spec, old.frame) == (recipe.architecture, recipe.frame)
    network = run.starting_network(old.network if old and fits else None, lambda: QNetwork(recipe.architecture))
    positions = named_positions(recipe.architecture.landmarks, starts)
    agents = LandmarkSet(network, SEARCH, positions, recipe.frame, MOST_DOUBT, MOST_SPREAD)

    def load(title: str, cases: Sequence[LabelledCase]) -> list[LoadedEar]:
        ears = [ear for case in tqdm(cases, title) for ear in _load_examples(case, name, recipe, agents)]
        if not ears:
            raise InputError(f"No {title} case has a point of {name}. Label it in more patients.")
        return ears

    if not finished(checkpoint, recipe.schedule):
        validate = ear_validation(load("validation", run.patients.validation), agents)
        examples = [each.example(starts) for each in load("training", run.patients.training)]
        train(dqn_trainer(network, recipe, examples, recipe.schedule.batch, validate), recipe.schedule, checkpoint)
    load_best(network, checkpoint)
    return agents


def _median_positions(cases: Sequence[LabelledCase], name: str, recipe: SetRecipe) -> np.ndarray:
    """Each landmark's median position in the set's frame."""
    views = [view for case in cases for view in _views(case, name, recipe)]
    shapes = np.reshape(
        [transform(np.linalg.inv(f), points) for f, points in views], (-1, len(recipe.architecture.landmarks), 3)
    )
    for landmark, labelled in zip(recipe.architecture.landmarks, present(shapes).T, strict=True):
        if not labelled.any():
            raise InputError(f"No training case has {landmark}. Place it, and save it in each case's {name}.mrk.json.")
    return np.nanmedian(shapes, axis=0)


def _load_examples(case: LabelledCase, name: str, recipe: SetRecipe, agents: LandmarkSet) -> list[LoadedEar]:
    examples, spec = [], recipe.architecture
    for frame, points in _views(case, name, recipe):
        scan = case.load().scan
        pyramid = agents.pyramid(scan, frame)
        # Agents train at the finer scales only near their landmarks, so the rest need not stay in memory.
        for scale, spacing in list(enumerate(spec.spacings))[1:]:
            near = scan.crop(points[present(points)], 1.5 * spec.patch * spacing)
            pyramid |= agents.network.pyramid(near, slice(scale, scale + 1))
        examples.append(LoadedEar.of(EarCase(scan, frame, points, patient=case.key), pyramid))
    return examples


def _views(case: LabelledCase, name: str, recipe: SetRecipe) -> list[tuple[np.ndarray, np.ndarray]]:
    """The frame and the points of each side that has any."""
    frames = set_frames(recipe.frame, case.approximate_head).items()
    views = [
        (frame, from_named(set_labels(recipe.architecture.landmarks, side), case.sets[name])) for side, frame in frames
    ]
    return [(frame, points) for frame, points in views if present(points).any()]
