"""Trains the head agents and the ear agents."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from innerear.agents.ear import find_ear
from innerear.agents.head import find_head, head_centre
from innerear.agents.network import QNetwork, Team
from innerear.agents.sampler import Pyramid
from innerear.anomaly.examination import ear_pyramid
from innerear.geometry import affine_of, distances, transform
from innerear.simulate.cases import Case

from .checkpoints import train
from .datasets import EarCase, head_cases
from .dqn import DqnTrainer
from .environment import Environment, Example
from .recipe import AgentRecipe

# Validation errors are capped here, in mm, so that one lost agent does not choose the checkpoint.
LOST = 10.0

Finder = Callable[[QNetwork, Example, np.random.Generator], np.ndarray]


def train_head(recipe: AgentRecipe, data: Path, checkpoint: Path, device: torch.device) -> None:
    training, validation = (
        [_head_example(case, recipe.team, device) for case in tqdm(head_cases(split, data), "heads", split.heads)]
        for split in (recipe.training, recipe.validation)
    )

    def find(network: QNetwork, example: Example, rng: np.random.Generator) -> np.ndarray:
        return find_head(network, example.pyramid, example.homes[0], rng).landmarks

    train_agents(recipe, training, validation, find, checkpoint)


def train_ear(
    recipe: AgentRecipe, ears: Sequence[EarCase], unseen: Sequence[EarCase], checkpoint: Path, device: torch.device
) -> None:
    homes = mean_ear(ears)

    def example(ear: EarCase) -> Example:
        pyramid = ear_pyramid(ear.scan, ear.frame, recipe.team.spacings, device)
        return Example(pyramid, ear.landmarks, transform(ear.frame, homes), ear.frame[:3, :3])

    def find(network: QNetwork, example: Example, rng: np.random.Generator) -> np.ndarray:
        frame = affine_of(example.axes, example.homes[0] - example.axes @ homes[0])
        return np.median(find_ear(network, example.pyramid, frame, homes, rng).positions, axis=0)

    train_agents(recipe, list(map(example, ears)), list(map(example, unseen)), find, checkpoint)


def train_agents(
    recipe: AgentRecipe, training: Sequence[Example], validation: Sequence[Example], find: Finder, checkpoint: Path
) -> None:
    """Validation is the mean error, in mm, of the landmarks that `find` gives."""

    def validate(network: QNetwork) -> float:
        rng = np.random.default_rng(0)
        errors = [distances(find(network, example, rng), example.landmarks) for example in validation]
        return float(np.nanmean(np.minimum(errors, LOST)))

    torch.manual_seed(recipe.schedule.seed)
    network = QNetwork(recipe.team).to(training[0].pyramid.device)
    trainer = DqnTrainer(network, Environment(recipe.team, training, recipe.variety), recipe.dqn, validate)
    train(trainer, recipe.schedule, checkpoint)


def mean_ear(ears: Iterable[EarCase]) -> np.ndarray:
    """Where each landmark usually is, in the ear's frame."""
    return np.nanmean([ear.shape for ear in ears], axis=0)


def _head_example(case: Case, team: Team, device: torch.device) -> Example:
    homes = np.tile(head_centre(case.scan), (len(case.head), 1))
    return Example(Pyramid(case.scan, team.spacings, device), case.head, homes, np.eye(3))
