"""What the stages of one training run have in common."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from innerear.agents.ear import EarAgents, named_positions
from innerear.catalogue.landmarks import EAR
from innerear.core.errors import InputError
from innerear.networks.devices import on_device

from ..bundles import StartingBundle
from ..cases.patients import Patients
from ..settings.recipe import Recipe
from ..synthesis.datasets import normal_shapes
from ..synthesis.requests import ScanRequest
from ..workers import in_parallel

ALL_PATIENTS = "tuned"  # in place of a fold's name, for the networks that go into the new bundle


@dataclass
class TrainingRun:
    recipe: Recipe
    old: StartingBundle  # gives the starting weights in fine-tuning, and whatever is not trained
    patients: Patients
    checkpoints: Path
    device: torch.device
    jobs: int = 1  # processes that make scans

    @cached_property
    def shapes(self) -> np.ndarray:
        """The landmarks of the normal training ears, each in its ear's frame."""
        return normal_shapes(self.recipe.ear.training, self.patients.training)

    @cached_property
    def ear_agents(self) -> EarAgents:
        """The old ones. Training from scratch gives them the training ears' mean positions."""
        if self.recipe.fine_tunes:
            return self.old.ear
        return replace(self.old.ear, mean_positions=named_positions(EAR, np.nanmean(self.shapes, axis=0)))

    @cached_property
    def folds(self) -> dict[str, set[str]]:
        """The keys of the patients that each fold leaves out, by the fold's name."""
        patients = list(dict.fromkeys(case.key for case in self.patients.training if case.normal_ears))
        count = self.recipe.folds
        groups = [set(patients[fold::count]) for fold in range(min(count, len(patients)))]
        return {ALL_PATIENTS: set()} | {f"fold_{number}": group for number, group in enumerate(groups, 1)}

    def checkpoint(self, *name_parts: str) -> Path:
        return self.checkpoints / f"{'_'.join(name_parts)}.pt"

    def make_scans[Scan](
        self, make: Callable[[ScanRequest], Scan], validation: list[ScanRequest], training: list[ScanRequest]
    ) -> tuple[list[tuple[ScanRequest, Scan]], Iterator[tuple[ScanRequest, Scan]]]:
        """The validation scans at once, and the training scans as they come. Each is paired with its request.

        Args:
            make: Makes one scan, in a worker.
            validation: Its simulated scans are used only if it has no real ones.
            training: In the order in which they are needed.
        """
        validation = [request for request in validation if request.source] or validation
        if not validation or not training:
            raise InputError("A stage has no scans to train or validate on. Raise its `simulated` in the config file.")
        tqdm.write("Making the first scans")
        made = zip(validation + training, in_parallel(make, validation + training, self.jobs), strict=True)
        return list(islice(made, len(validation))), made

    def starting_network[Network: torch.nn.Module](self, old: Network | None, new: Callable[[], Network]) -> Network:
        """A copy of `old` in fine-tuning. Otherwise, or without one, what `new` makes from a fixed seed."""
        torch.manual_seed(0)
        return on_device(deepcopy(old) if old is not None and self.recipe.fine_tunes else new(), self.device)
