"""Trains the networks of a recipe, stage by stage. Each stage keeps checkpoints and resumes from them."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from tqdm import tqdm

from innerear.agents.landmark_set import LandmarkSet
from innerear.anomaly.examination import ear_pyramid
from innerear.bundle.bundle import Bundle
from innerear.catalogue.landmarks import HEAD
from innerear.core.errors import InputError
from innerear.core.geometry import present
from innerear.networks.autoencoder import Autoencoder
from innerear.networks.devices import Network, on_device
from innerear.networks.q_network import QNetwork
from innerear.networks.segmenter import Segmenter

from ..cases.labelled import Labelled
from ..cases.patients import Patients
from ..settings.recipe import AgentRecipe, Recipe, SegmenterRecipe, SetRecipe
from ..synthesis.datasets import Draw, EarCase, any_ear, any_or_filled_ear, head_case, normal_ear, normal_shapes
from ..workers import Supply, in_parallel
from . import own_sets
from .agents import LoadedEar, Validation, ear_validation, head_example, head_validation
from .autoencoder import AutoencoderTrainer, Placed, place_cube
from .checkpoints import Schedule, Trainer, finished, load_best, train
from .dqn import DqnTrainer
from .environment import Environment, Example
from .segmenter import OutlinedEar, SegmenterTrainer

FOLDS = 3
TUNED = "tuned"  # the fold that leaves out nobody
# What of a case each stage learns from.
LEARNS_FROM: dict[str, Callable[[Labelled], Sequence]] = {
    "head": lambda case: list(case.points["head"]),
    "ear": lambda case: case.labelled_normal_ears,
    "autoencoder": lambda case: case.normal_ears,
    "labyrinth": lambda case: case.outlined_ears,
}

Item = TypeVar("Item")


@dataclass
class Build:
    recipe: Recipe
    old: Bundle
    patients: Patients
    checkpoints: Path
    device: torch.device
    jobs: int = 1

    def head(self) -> QNetwork:
        recipe, checkpoint = self.recipe.head, self.checkpoints / "head.pt"
        network = self._first(self.old.head, lambda: QNetwork(recipe.team))
        if not finished(checkpoint, recipe.schedule):
            cases = self.patients.only(LEARNS_FROM["head"])
            draws = recipe.training.heads(cases.training)
            unseen, made = self._make(head_case, recipe.validation.heads(cases.validation), draws)
            examples = (head_example(case, _labelled(draw), recipe.team, self.device) for draw, case in made)
            supply = Supply(examples, len(draws))
            validate = head_validation([(case, _labelled(draw)) for draw, case in unseen])
            trainer = _dqn(network, recipe, supply.ready, recipe.schedule, validate)
            train(trainer, recipe.schedule, checkpoint, supply)
        return load_best(network, checkpoint)

    def ear(self) -> dict[str, QNetwork]:
        """By fold, like the autoencoder."""
        recipe = self.recipe.ear

        def trainer(network: QNetwork, ears: Sequence[Example], unseen: list[LoadedEar], schedule: Schedule) -> Trainer:
            # Agents that are tuned have learned to walk, and need not begin at random.
            own = recipe if schedule is recipe.schedule else replace(recipe, dqn=replace(recipe.dqn, exploration=1))
            return _dqn(network, own, ears, schedule, ear_validation(unseen, self.mean_positions))

        network = self._first(self.old.ear.agents, lambda: QNetwork(recipe.team))
        example, schedules = (
            partial(LoadedEar.example, mean_positions=self.mean_positions),
            (recipe.schedule, self.recipe.ear_tuning),
        )
        return self._learn_normal("ear", network, recipe.team.spacings, trainer, example, *schedules)

    def autoencoder(self) -> dict[str, Autoencoder]:
        design = self.recipe.autoencoder_design

        def placed(ear: LoadedEar) -> Placed:
            return place_cube(ear.pyramid[design.spacing], ear.frame, ear.places, self.mean_positions)

        def trainer(
            network: Autoencoder, ears: Sequence[Placed], unseen: list[LoadedEar], schedule: Schedule
        ) -> Trainer:
            return AutoencoderTrainer(network, ears, list(map(placed, unseen)), self.mean_positions, schedule.batch)

        network = self._first(self.old.ear.autoencoder, lambda: Autoencoder(design))
        schedules = self.recipe.autoencoder, self.recipe.autoencoder_tuning
        return self._learn_normal("autoencoder", network, [design.spacing], trainer, placed, *schedules)

    def labyrinth(self) -> Segmenter:
        """First on the simulator's own ears, then also on cochleas that were filled in, and on real outlines."""
        recipe, network = self.recipe, self._first(self.old.segmenter, Segmenter)
        if updates := recipe.labyrinth.schedule.updates:
            simulated = replace(recipe.labyrinth, training=replace(recipe.labyrinth.training, real=0))
            self._segment("labyrinth", network, any_ear, simulated, frozen=round(0.8 * updates))
        return self._segment(f"labyrinth_{TUNED}", network, any_or_filled_ear, recipe.labyrinth_tuning, frozen=0)

    def landmark_set(self, name: str) -> LandmarkSet:
        recipe, checkpoint = self.recipe.landmark_sets[name], self.checkpoints / f"set_{name}.pt"
        mean_positions, earlier = (
            own_sets.usual_places(self.patients.training, name, recipe),
            self.old.landmark_sets.get(name),
        )
        is_same = earlier is not None and (earlier.agents.team, earlier.frame) == (recipe.team, recipe.frame)
        network = self._first(earlier.agents if earlier and is_same else None, lambda: QNetwork(recipe.team))

        def load(title: str, cases: Sequence[Labelled]) -> list[LoadedEar]:
            each = (
                own_sets.load_examples(case, name, recipe, mean_positions, self.device) for case in tqdm(cases, title)
            )
            if not (examples := [example for examples in each for example in examples]):
                raise InputError(f"No {title} case has a point of {name}. Label it in more patients.")
            return examples

        if not finished(checkpoint, recipe.schedule):
            validate = ear_validation(load("validation", self.patients.validation), mean_positions)
            examples = [each.example(mean_positions) for each in load("training", self.patients.training)]
            train(_dqn(network, recipe, examples, recipe.schedule, validate), recipe.schedule, checkpoint)
        return LandmarkSet(load_best(network, checkpoint), recipe.frame, mean_positions)

    @cached_property
    def shapes(self) -> np.ndarray:
        return normal_shapes(self.recipe.ear.training, self.patients.training)

    @cached_property
    def mean_positions(self) -> np.ndarray:
        """Where each landmark usually is, in the ear's frame."""
        return self.old.ear.mean_positions if self.recipe.fine_tunes else np.nanmean(self.shapes, axis=0)

    @cached_property
    def folds(self) -> dict[str, set[str]]:
        """The suffix of each tuned checkpoint, and the patients that it leaves out."""
        patients = list(dict.fromkeys(case.key for case in self.patients.training if case.normal_ears))
        groups = [set(patients[fold::FOLDS]) for fold in range(min(FOLDS, len(patients)))]
        return {TUNED: set()} | {f"fold_{number}": group for number, group in enumerate(groups, 1)}

    def _segment(
        self, name: str, network: Segmenter, make: Callable[[Draw], EarCase], recipe: SegmenterRecipe, frozen: int
    ) -> Segmenter:
        checkpoint = self.checkpoints / f"{name}.pt"
        if not finished(checkpoint, recipe.schedule):
            outlined_ears = LEARNS_FROM["labyrinth"]
            training = recipe.training.ears(self.patients.training, outlined_ears)
            unseen, made = self._make(make, recipe.validation.ears(self.patients.validation, outlined_ears), training)
            supply = Supply((OutlinedEar.of(ear, self.device) for _, ear in made), len(training))
            outlined = [OutlinedEar.of(ear, self.device) for _, ear in unseen]
            trainer = SegmenterTrainer(network, supply.ready, outlined, recipe.schedule.batch, frozen)
            train(trainer, recipe.schedule, checkpoint, supply)
        return load_best(network, checkpoint)

    def _learn_normal(
        self,
        name: str,
        network: Network,
        spacings: Sequence[float],
        trainer: Callable[[Network, Sequence[Item], list[LoadedEar], Schedule], Trainer],
        prepare: Callable[[LoadedEar], Item],
        schedule: Schedule,
        tuning: Schedule,
    ) -> dict[str, Network]:
        """First from simulated ears. Then, from there, with the real ones: with all, and without each fold's."""
        base, tunings = self.checkpoints / f"{name}.pt", {k: self.checkpoints / f"{name}_{k}.pt" for k in self.folds}
        if not all(finished(checkpoint, tuning) for checkpoint in tunings.values()):
            unseen, ears, count = self._normal_ears(name, spacings)
            supply = Supply(map(prepare, islice(ears, count)), count)
            if schedule.updates:
                train(trainer(network, supply.ready, unseen, schedule), schedule, base, supply)
                load_best(network, base)
            supply.grow(1)
            real = [(ear.patient, prepare(ear)) for ear in tqdm(ears, "real ears", mininterval=5)]
            for fold, left_out in self.folds.items():
                kept, share = [ear for patient, ear in real if patient not in left_out], self.recipe.real_share
                repeats = max(1, round(share / (1 - share) * count / max(len(kept), 1)))
                train(trainer(deepcopy(network), supply.ready + repeats * kept, unseen, tuning), tuning, tunings[fold])
        return {fold: load_best(deepcopy(network), checkpoint) for fold, checkpoint in tunings.items()}

    def _normal_ears(self, stage: str, spacings: Sequence[float]) -> tuple[list[LoadedEar], Iterator[LoadedEar], int]:
        """Those for validation; those for training, the simulated first; and how many are simulated."""

        def load(ear: EarCase) -> LoadedEar:
            return LoadedEar.of(ear, ear_pyramid(ear.scan, ear.frame, spacings, self.device))

        recipe, usable = self.recipe.ear, LEARNS_FROM[stage]
        draws = sorted(recipe.training.ears(self.patients.training, usable), key=lambda draw: draw.source is not None)
        unseen, made = self._make(normal_ear, recipe.validation.ears(self.patients.validation, usable), draws)
        return [load(ear) for _, ear in unseen], (load(ear) for _, ear in made), sum(not d.source for d in draws)

    def _make(
        self, function: Callable[[Draw], Item], validation: list[Draw], training: list[Draw]
    ) -> tuple[list[tuple[Draw, Item]], Iterator[tuple[Draw, Item]]]:
        """Simulated scans validate only where no real ones can."""
        validation = [draw for draw in validation if draw.source] or validation
        if not validation or not training:
            raise InputError("A stage has no scans to train or validate on. Raise its `simulated` in the config file.")
        tqdm.write("Making the first scans")
        made = zip(validation + training, in_parallel(function, validation + training, self.jobs), strict=True)
        return list(islice(made, len(validation))), made

    def _first(self, old: Network | None, new: Callable[[], Network]) -> Network:
        torch.manual_seed(0)
        return on_device(deepcopy(old) if old is not None and self.recipe.fine_tunes else new(), self.device)


def _dqn(
    network: QNetwork,
    recipe: AgentRecipe | SetRecipe,
    examples: Sequence[Example],
    schedule: Schedule,
    validate: Validation,
) -> Trainer:
    return DqnTrainer(network, Environment(recipe.team, examples, recipe.variety), recipe.dqn, schedule.batch, validate)


def _labelled(draw: Draw) -> np.ndarray:
    return present(draw.source.head) if draw.source else np.ones(len(HEAD), dtype=bool)
