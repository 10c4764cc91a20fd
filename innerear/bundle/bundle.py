"""A model bundle is a folder: `manifest.json`, and the arrays in `tensors.npz`, which load without running code."""

import hashlib
import json
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..agents.landmark_set import LandmarkSet
from ..anomaly.calibration import SIGNALS, Calibration, NormalRange
from ..anomaly.examination import SCORED, EarModels
from ..anomaly.shape_model import ShapeModel
from ..core.atomic import atomic_write
from ..core.errors import InputError
from ..networks.autoencoder import Autoencoder, AutoencoderSpec
from ..networks.devices import CPU, Network, on_device, to_array, to_tensor
from ..networks.q_network import QNetwork, QNetworkSpec
from ..networks.segmenter import Segmenter
from .accuracy import Accuracy

FORMAT = 1
SHIPPED_BUNDLE = Path(__file__).parent / "shipped"
MANIFEST, TENSORS = "manifest.json", "tensors.npz"


@dataclass(frozen=True)
class Bundle:
    name: str
    head: QNetwork
    ear: EarModels
    segmenter: Segmenter
    calibration: Calibration
    limits: Accuracy
    training: dict[str, Any]  # what the models learned from, for the record
    landmark_sets: dict[str, LandmarkSet] = field(default_factory=dict)  # a user's own
    checksum: str = ""  # of the manifest, which holds that of the tensors; set on loading

    @property
    def networks(self) -> dict[str, nn.Module]:
        own = {f"set_{name}": each.agents for name, each in self.landmark_sets.items()}
        ear = {"ear": self.ear.agents, "autoencoder": self.ear.autoencoder}
        return {"head": self.head, **ear, "segmenter": self.segmenter, **own}

    def on(self, device: torch.device) -> "Bundle":
        """A copy on the device, or this bundle if it is there."""
        if device.type == self.head.device.type:
            return self
        moved = deepcopy(self)
        for network in moved.networks.values():
            on_device(network, device)
        return moved


def save_bundle(bundle: Bundle, folder: Path) -> None:
    """A bundle that is there stays whole until the new one is all on disk."""
    try:
        with atomic_write(folder, (TENSORS, MANIFEST)) as draft:
            _write(bundle, draft)
    except OSError as error:
        raise InputError(f"Cannot write the models to {folder}. Check the free space and permissions.") from error


def _write(bundle: Bundle, folder: Path) -> None:
    ear, calibration = bundle.ear, bundle.calibration
    halves: dict[str, Any] = {
        f"{name}/{key}": to_array(tensor).astype(np.float16)
        for name, network in bundle.networks.items()
        for key, tensor in _weights(network).items()
    }
    np.savez(folder / TENSORS, normal_error=calibration.normal_error.astype(np.float16), **halves)
    manifest = {
        "format": FORMAT,
        "name": bundle.name,
        "checksums": {TENSORS: _checksum(folder / TENSORS)},
        "training": bundle.training,
        "head": asdict(bundle.head.team),
        "ear": asdict(ear.agents.team),
        "autoencoder": asdict(ear.autoencoder.design),
        "landmark_sets": {
            name: {"team": asdict(each.agents.team), "frame": each.frame, "homes": each.mean_positions}
            for name, each in bundle.landmark_sets.items()
        },
        "homes": ear.mean_positions,
        "shapes": {name: asdict(shape) for name, shape in ear.shapes.items()},
        "calibration": {
            "signals": SIGNALS,
            "landmarks": SCORED,
            "threshold": calibration.threshold,
            "hesitation_weights": calibration.hesitation_weights,
            "normal": asdict(calibration.normal),
            "normal_scores": calibration.normal_scores,
        },
        "limits": asdict(bundle.limits),
    }
    text = json.dumps(manifest, indent=1, default=lambda array: array.round(6).tolist())
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8", newline="\n")


def load_bundle(folder: Path = SHIPPED_BUNDLE) -> Bundle:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise InputError(f"The models in {folder} have format {manifest['format']}. Upgrade InnerEar to use them.")
        if manifest["checksums"][TENSORS] != _checksum(folder / TENSORS):
            raise InputError(f"{folder / TENSORS} does not match its checksum. Copy the model folder again.")
        with np.load(folder / TENSORS, allow_pickle=False) as tensors:
            return _assemble(manifest, dict(tensors), _checksum(folder / MANIFEST))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a model bundle. Give a folder with {MANIFEST} and {TENSORS}.") from error


def _assemble(manifest: dict[str, Any], tensors: dict[str, np.ndarray], checksum: str) -> Bundle:
    def filled(network: Network, name: str) -> Network:
        for key, tensor in _weights(network).items():
            tensor.copy_(to_tensor(tensors[f"{name}/{key}"]))
        return on_device(network, CPU).eval()

    def agents(team: dict[str, Any], name: str) -> QNetwork:
        return filled(QNetwork(QNetworkSpec.parse(team)), name)

    def arrays(lists: dict[str, Any]) -> dict[str, np.ndarray]:
        return {key: np.array(values) for key, values in lists.items()}

    shapes = {name: ShapeModel(**arrays(shape)) for name, shape in manifest["shapes"].items()}
    autoencoder = filled(Autoencoder(AutoencoderSpec(**manifest["autoencoder"])), "autoencoder")
    ear = EarModels(agents(manifest["ear"], "ear"), np.array(manifest["homes"]), shapes, autoencoder)
    sets = {
        name: LandmarkSet(agents(each["team"], f"set_{name}"), each["frame"], np.array(each["homes"]))
        for name, each in manifest["landmark_sets"].items()
    }
    stored = manifest["calibration"]
    calibration = Calibration(
        NormalRange(**arrays(stored["normal"])),
        stored["threshold"],
        stored["normal_scores"],
        stored["hesitation_weights"],
        tensors["normal_error"].astype(np.float32),
    )
    segmenter, limits = filled(Segmenter(), "segmenter"), Accuracy(**manifest["limits"])
    head = agents(manifest["head"], "head")
    return Bundle(manifest["name"], head, ear, segmenter, calibration, limits, manifest["training"], sets, checksum)


def _weights(network: nn.Module) -> dict[str, torch.Tensor]:
    return {key: tensor for key, tensor in network.state_dict().items() if tensor.is_floating_point()}


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
