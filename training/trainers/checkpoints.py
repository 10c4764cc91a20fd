"""The loop that every trainer shares: updates, validation, the best weights, and resuming."""

import copy
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from innerear.core.atomic import atomic_write
from innerear.core.errors import InputError

from ..settings.recipe import Schedule
from .growing_dataset import GrowingDataset


class CurvePoint(NamedTuple):
    update: int
    loss: float  # mean training loss since the last validation
    error: float  # on the validation scans
    seconds: float  # mean time per update since the last validation


class Trainer(ABC):
    network: nn.Module

    @abstractmethod
    def loss(self, update: int, rng: np.random.Generator) -> torch.Tensor:
        """The loss of one batch."""

    @abstractmethod
    def validation_error(self) -> float:
        """Lower is better."""

    def state(self) -> dict[str, Any]:
        """Tensors and numbers that a resumed run needs beside the network."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Resumes from what `state` returned."""


def train(trainer: Trainer, schedule: Schedule, checkpoint: Path, dataset: GrowingDataset[Any] | None = None) -> None:
    """Trains, or resumes. Each update has its own seed, so a resumed run ends as an unbroken one would.

    Args:
        trainer: Gives the network, its loss and its validation error.
        schedule: The updates and learning rate.
        checkpoint: Written at each validation, with the best weights so far.
        dataset: The trainer's examples, if they are still being made.
    """
    network = trainer.network
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=_can_fuse(network))
    saved: dict[str, Any] = {"done": 0, "best_error": float("inf"), "curve": []}

    def validate(done: int, loss: float, seconds: float) -> None:
        network.eval()
        error = trainer.validation_error()
        tqdm.write(f"{checkpoint.stem}: validation error {error:.3f} after {done} updates")
        saved["curve"].append((done, loss, error, seconds))
        if error < saved["best_error"] or "best" not in saved:
            saved.update(best_error=error, best=copy.deepcopy(network.state_dict()))
        saved.update(done=done, network=network.state_dict(), optimizer=optimizer.state_dict(), trainer=trainer.state())
        _save(saved, checkpoint)

    if checkpoint.exists():
        saved = _load(checkpoint)
        tqdm.write(f"{checkpoint.stem}: resuming after {saved['done']} updates")
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        trainer.restore(saved["trainer"])
    elif schedule.validate_first or not schedule.updates:
        validate(0, np.nan, np.nan)

    losses, seconds = [], 0.0
    updates = range(saved["done"], schedule.updates)
    for update in tqdm(updates, checkpoint.stem, schedule.updates, initial=saved["done"], mininterval=5, smoothing=0):
        if dataset:
            dataset.grow(update / schedule.updates)
        began, rng = time.perf_counter(), np.random.default_rng([schedule.seed, update])
        torch.manual_seed(int(rng.integers(2**31)))
        optimizer.param_groups[0]["lr"] = _learning_rate(schedule, update)
        loss = trainer.loss(update, rng)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
        seconds += time.perf_counter() - began

        if (update + 1) % schedule.validate_every == 0 or update + 1 == schedule.updates:
            if not np.isfinite(mean := float(torch.stack(losses).mean())):
                raise InputError(f"The training of {checkpoint.stem} diverged. Lower its learning_rate with --config.")
            validate(update + 1, mean, seconds / len(losses))
            losses, seconds = [], 0.0


def finished(checkpoint: Path, schedule: Schedule) -> bool:
    return checkpoint.exists() and _load(checkpoint)["done"] == schedule.updates


def load_best[Network: nn.Module](network: Network, checkpoint: Path) -> Network:
    """Gives the network the weights that did best in validation."""
    network.load_state_dict(_load(checkpoint)["best"])
    return network.eval()


def learning_curve(checkpoint: Path) -> list[CurvePoint]:
    return [CurvePoint(*point) for point in _load(checkpoint)["curve"]]


def _can_fuse(network: nn.Module) -> bool:
    return next(network.parameters()).is_cuda or torch.__version__ >= "2.4"


def _learning_rate(schedule: Schedule, update: int) -> float:
    """A short linear rise, then a linear fall to zero."""
    progress = (update + 0.5) / schedule.updates
    return schedule.learning_rate * min(progress / 0.03, 1 - progress)


def _load(checkpoint: Path) -> dict[str, Any]:
    return torch.load(checkpoint, map_location="cpu", weights_only=True)


def _save(saved: dict[str, Any], checkpoint: Path) -> None:
    with atomic_write(checkpoint.parent, [checkpoint.name]) as draft:
        torch.save(saved, draft / checkpoint.name)
