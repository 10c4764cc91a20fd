"""Trains the head agents and the ear agents."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch

from innerear.agents.ear import find_ear
from innerear.agents.head import FINE_REACH, coarse_spacings, find_head, fine_spacings, head_centre
from innerear.catalogue.landmarks import HEAD
from innerear.core.geometry import distances, present
from innerear.networks.q_network import QNetwork, QNetworkSpec
from innerear.networks.sampler import build_pyramid
from innerear.simulate.cases import Case

from ..cases.labelled import BEYOND_FIELD
from ..settings.recipe import AgentRecipe, Schedule, SetRecipe
from ..stages import Stage
from ..synthesis.datasets import head_case
from ..synthesis.requests import ScanRequest, head_requests
from .checkpoints import Trainer, finished, load_best, train
from .dqn import DqnTrainer
from .environment import Environment, Example
from .growing_dataset import GrowingDataset
from .normal_ears import LoadedEar, train_on_normal_ears
from .training_run import ALL_PATIENTS, TrainingRun

# Validation errors are capped here, in mm, so that one lost agent does not choose the checkpoint.
ERROR_CAP = 10.0

Validation = Callable[[QNetwork], float]


def train_head_agents(run: TrainingRun, stage: Stage) -> dict[str, QNetwork]:
    """The trainer of `stage`, as `Stage.train` calls it."""
    recipe, checkpoint = run.recipe.head, run.checkpoint(stage.name)
    network = run.starting_network(run.old.head, lambda: QNetwork(recipe.architecture))
    if not finished(checkpoint, recipe.schedule):
        cases = run.patients.only(stage.learns_from)
        requests = head_requests(recipe.training, cases.training)
        validation, training = run.make_scans(head_case, head_requests(recipe.validation, cases.validation), requests)
        examples = (_head_example(case, _labelled(each), recipe.architecture, run.device) for each, case in training)
        dataset = GrowingDataset(examples, len(requests))
        validate = _head_validation([(case, _labelled(request)) for request, case in validation])
        trainer = dqn_trainer(network, recipe, dataset.ready, recipe.schedule.batch, validate)
        train(trainer, recipe.schedule, checkpoint, dataset)
    return {ALL_PATIENTS: load_best(network, checkpoint)}


def train_ear_agents(run: TrainingRun, stage: Stage) -> dict[str, QNetwork]:
    """The trainer of `stage`, as `Stage.train` calls it. One network per cross-validation fold."""
    recipe = run.recipe.ear

    def trainer(network: QNetwork, ears: Sequence[Example], validation: list[LoadedEar], schedule: Schedule) -> Trainer:
        # Tuning starts from trained agents, so it skips the phase of mostly random moves.
        own = recipe if schedule is recipe.schedule else replace(recipe, dqn=replace(recipe.dqn, exploration=1))
        return dqn_trainer(network, own, ears, schedule.batch, ear_validation(validation, run.mean_positions))

    return train_on_normal_ears(
        run,
        stage,
        run.starting_network(run.old.ear.agents, lambda: QNetwork(recipe.architecture)),
        spacings=recipe.architecture.spacings,
        prepare=lambda ear: ear.example(run.mean_positions),
        trainer=trainer,
        schedule=recipe.schedule,
        tuning=run.recipe.ear_tuning,
    )


def dqn_trainer(
    network: QNetwork, recipe: AgentRecipe | SetRecipe, examples: Sequence[Example], batch: int, validate: Validation
) -> Trainer:
    """A trainer for any agents.

    Args:
        network: With its starting weights.
        recipe: Gives the augmentation and the settings of deep Q-learning.
        examples: The training scans. The list may grow during training.
        batch: States per update.
        validate: Gives a network's validation error.
    """
    environment = Environment(recipe.architecture, examples, recipe.augmentation)
    return DqnTrainer(network, environment, recipe.dqn, batch, validate)


def _labelled(request: ScanRequest) -> np.ndarray:
    return present(request.source.head) if request.source else np.ones(len(HEAD), dtype=bool)


def _head_example(case: Case, labelled: np.ndarray, spec: QNetworkSpec, device: torch.device) -> Example:
    scan, centre = case.scan, head_centre(case.scan)
    reachable = scan.contains(case.head, -BEYOND_FIELD)
    near = scan.crop(case.head[reachable] if reachable.any() else centre, FINE_REACH)
    pyramid = build_pyramid(scan, coarse_spacings(spec), device) | build_pyramid(near, fine_spacings(spec), device)
    return Example(pyramid, case.head, labelled, np.tile(centre, (len(case.head), 1)), np.eye(3), reachable)


def _head_validation(cases: Sequence[tuple[Case, np.ndarray]]) -> Validation:
    """Each case comes with the mask of its labelled points."""

    def validate(network: QNetwork) -> float:
        rng = np.random.default_rng(0)
        return _mean_error(
            distances(find_head(network, case.scan, rng).landmarks, case.head)[labelled & case.scan.contains(case.head)]
            for case, labelled in cases
        )

    return validate


def ear_validation(ears: Sequence[LoadedEar], mean_positions: np.ndarray) -> Validation:
    """A function that gives a network's mean landmark error, in mm.

    Args:
        ears: The validation ears.
        mean_positions: Where the agents start, in each ear's frame.
    """

    def validate(network: QNetwork) -> float:
        rng = np.random.default_rng(0)
        found = [
            (np.median(find_ear(network, e.pyramid, e.frame, mean_positions, rng).positions, axis=0), e) for e in ears
        ]
        return _mean_error(distances(points, ear.landmarks)[ear.reachable & ear.labelled] for points, ear in found)

    return validate


def _mean_error(errors: Iterable[np.ndarray]) -> float:
    return float(np.minimum(np.concatenate(list(errors)), ERROR_CAP).mean())
