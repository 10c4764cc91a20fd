"""From a recipe to a bundle, in stages. Each stage keeps a checkpoint in the work folder and resumes from it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import torch
from tqdm import tqdm

from innerear.agents.network import QNetwork
from innerear.anomaly.autoencoder import Autoencoder
from innerear.anomaly.examination import EarModels
from innerear.models.bundle import Bundle, round_to_stored_precision, save_bundle

from .agents import mean_ear, train_ear, train_head
from .autoencoder import train_autoencoder
from .calibrate import calibrate, learn_shapes
from .checkpoints import finished, load_best
from .datasets import EarCase, ear_cases
from .recipe import Recipe


@dataclass
class Build:
    recipe: Recipe
    data: Path
    work: Path
    device: torch.device

    def head(self) -> None:
        if not finished(self.work / "head.pt", self.recipe.head.schedule):
            train_head(self.recipe.head, self.data, self.work / "head.pt", self.device)

    def ear(self) -> None:
        if not finished(self.work / "ear.pt", self.recipe.ear.schedule):
            train_ear(self.recipe.ear, self._ears, self._unseen_ears, self.work / "ear.pt", self.device)

    def autoencoder(self) -> None:
        checkpoint, schedule = self.work / "autoencoder.pt", self.recipe.autoencoder
        if not finished(checkpoint, schedule):
            train_autoencoder(schedule, self._ears, self._unseen_ears, mean_ear(self._ears), checkpoint, self.device)

    def calibrate(self, out: Path) -> None:
        """Gathers the trained networks, sets the normal range and writes the bundle."""
        recipe = self.recipe
        head, agents, autoencoder = QNetwork(recipe.head.team), QNetwork(recipe.ear.team), Autoencoder()
        errors = {}
        for name, network in {"head": head, "ear": agents, "autoencoder": autoencoder}.items():
            errors[name] = load_best(network.to(self.device), self.work / f"{name}.pt")
            round_to_stored_precision(network)
        models = EarModels(agents, mean_ear(self._ears), learn_shapes(self._ears), autoencoder)
        ears = tqdm(ear_cases(recipe.calibration, self.data), "calibration", recipe.calibration.ears, mininterval=5)
        record = {"recipe": asdict(recipe), "validation_errors": errors}
        save_bundle(Bundle(recipe.name, head, models, calibrate(models, ears), record), out)

    @cached_property
    def _ears(self) -> list[EarCase]:
        split = self.recipe.ear.training
        return list(tqdm(ear_cases(split, self.data), "training ears", split.ears, mininterval=5))

    @cached_property
    def _unseen_ears(self) -> list[EarCase]:
        return list(ear_cases(self.recipe.ear.validation, self.data))
