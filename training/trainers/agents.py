"""Trains the head agents and the ear agents."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from innerear.agents.ear import EarAgents, FramedAgents
from innerear.agents.head import FINE_REACH, HeadAgents, head_centre
from innerear.catalogue.landmarks import EAR, HEAD, from_named
from innerear.core.geometry import distances, present
from innerear.networks.q_network import QNetwork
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


def train_head_agents(run: TrainingRun, stage: Stage) -> dict[str, HeadAgents]:
    """The trainer of `stage`, as `Stage.train` calls it."""
    recipe, checkpoint = run.recipe.head, run.checkpoint(stage.name)
    network = run.starting_network(run.old.head.network, lambda: QNetwork(recipe.architecture))
    agents = replace(run.old.head, network=network)
    if not finished(checkpoint, recipe.schedule):
        cases = run.patients.only(stage.learns_from)
        requests = head_requests(recipe.training, cases.training)
        validation, training = run.make_scans(head_case, head_requests(recipe.validation, cases.validation), requests)
        examples = (_head_example(case, _labelled(each), agents) for each, case in training)
        dataset = GrowingDataset(examples, len(requests))
        validate = _head_validation(agents, [(case, _labelled(request)) for request, case in validation])
        trainer = dqn_trainer(network, recipe, dataset.ready, recipe.schedule.batch, validate)
        train(trainer, recipe.schedule, checkpoint, dataset)
    load_best(network, checkpoint)
    return {ALL_PATIENTS: agents}


def train_ear_agents(run: TrainingRun, stage: Stage) -> dict[str, EarAgents]:
    """The trainer of `stage`, as `Stage.train` calls it. One network per cross-validation fold."""
    recipe = run.recipe.ear

    def trainer(network: QNetwork, ears: Sequence[Example], validation: list[LoadedEar], schedule: Schedule) -> Trainer:
        # Tuning starts from trained agents, so it skips the phase of mostly random moves.
        own = recipe if schedule is recipe.schedule else replace(recipe, dqn=replace(recipe.dqn, exploration=1))
        return dqn_trainer(network, own, ears, schedule.batch, ear_validation(validation, run.ear_agents))

    networks = train_on_normal_ears(
        run,
        stage,
        run.starting_network(run.old.ear.network, lambda: QNetwork(recipe.architecture)),
        spacings=recipe.architecture.spacings,
        window=recipe.architecture.window,
        prepare=lambda ear: ear.example(from_named(EAR, run.ear_agents.mean_positions)),
        trainer=trainer,
        schedule=recipe.schedule,
        tuning=run.recipe.ear_tuning,
    )
    return {fold: replace(run.ear_agents, network=network) for fold, network in networks.items()}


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


def _head_example(case: Case, labelled: np.ndarray, agents: HeadAgents) -> Example:
    scan, centre = case.scan, head_centre(case.scan)
    reachable = scan.contains(case.head, -BEYOND_FIELD)
    near = scan.crop(case.head[reachable] if reachable.any() else centre, FINE_REACH)
    coarse, fine = slice(agents.rough_scales), slice(agents.rough_scales, None)
    pyramid = agents.network.pyramid(scan, coarse) | agents.network.pyramid(near, fine)
    return Example(pyramid, case.head, labelled, np.tile(centre, (len(case.head), 1)), np.eye(3), reachable)


def _head_validation(agents: HeadAgents, cases: Sequence[tuple[Case, np.ndarray]]) -> Validation:
    """Each case comes with the mask of its labelled points."""

    def validate(network: QNetwork) -> float:
        rng, current = np.random.default_rng(0), replace(agents, network=network)
        return _mean_error(
            distances(current.find(case.scan, rng).landmarks, case.head)[labelled & case.scan.contains(case.head)]
            for case, labelled in cases
        )

    return validate


def ear_validation(ears: Sequence[LoadedEar], agents: FramedAgents) -> Validation:
    """A function that gives a network's mean landmark error, in mm.

    Args:
        ears: The validation ears.
        agents: Give the search and its starts.
    """

    def validate(network: QNetwork) -> float:
        rng, current = np.random.default_rng(0), replace(agents, network=network)
        found = [(np.median(current.find(e.pyramid, e.frame, rng).positions, axis=0), e) for e in ears]
        return _mean_error(distances(points, ear.landmarks)[ear.reachable & ear.labelled] for points, ear in found)

    return validate


def _mean_error(errors: Iterable[np.ndarray]) -> float:
    return float(np.minimum(np.concatenate(list(errors)), ERROR_CAP).mean())
