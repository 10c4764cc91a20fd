"""A bundle on disk: `manifest.json`, and one file of named arrays for each network. Loading runs no code."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from torch import nn

from ..agents.landmark_set import LandmarkSet
from ..anomaly.calibration import Calibration
from ..anomaly.shape_model import ShapeModel
from ..core.atomic import atomic_write
from ..core.codec import decode, encode
from ..core.errors import InputError
from ..networks.autoencoder import Autoencoder, AutoencoderSpec
from ..networks.devices import CPU, choose_device, on_cpu_if_full, on_device, to_array, to_tensor
from ..networks.q_network import QNetwork, QNetworkSpec
from ..networks.segmenter import Segmenter, SegmenterSpec
from . import format_1
from .accuracy import UNMEASURED, Accuracy
from .bundle import MODELS, SET_PREFIX, Bundle

FORMAT = 2
SHIPPED_BUNDLE = Path(__file__).parent / "shipped"
MANIFEST = "manifest.json"
CALIBRATIONS = ("calibration", "site_calibration")  # fields of a bundle, and the names of their arrays
ARCHITECTURES: dict[str, tuple[Any, Any]] = {
    "q_network": (QNetwork, QNetworkSpec),
    "autoencoder": (Autoencoder, AutoencoderSpec),
    "u_net": (Segmenter, SegmenterSpec),
}

Arrays = dict[str, np.ndarray]


def save_bundle(bundle: Bundle, folder: Path) -> None:
    """A bundle that is in the folder stays whole until the new one is all on disk."""
    arrays = {name: _arrays(model.network) for name, model in bundle.models.items()}
    for name in CALIBRATIONS:
        if calibration := getattr(bundle, name):
            arrays[name] = {"normal_error": calibration.normal_error.astype(np.float16)}
    architectures = {kind: name for name, (kind, _) in ARCHITECTURES.items()}
    manifest = {
        "format": FORMAT,
        "name": bundle.name,
        "checksums": {name: _checksum(each) for name, each in arrays.items()},
        "networks": {
            name: {"architecture": architectures[type(model.network)], "spec": model.network.spec, **encode(model)}
            for name, model in bundle.models.items()
        },
        **{part: getattr(bundle, part) for part in ("shape_models", *CALIBRATIONS, "accuracy", "training")},
    }
    try:
        outdated = _array_files(folder) - {f"{name}.npz" for name in arrays}
        with atomic_write(folder, [*(f"{name}.npz" for name in arrays), MANIFEST]) as draft:
            for name, each in arrays.items():
                np.savez(draft / f"{name}.npz", **each)
            (draft / MANIFEST).write_text(json.dumps(encode(manifest), indent=1) + "\n", encoding="utf-8", newline="\n")
        for name in outdated:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the models to {folder}. Check the free space and permissions.") from error


def load_bundle(folder: Path = SHIPPED_BUNDLE) -> Bundle:
    """Of any released format. A calibration that was measured on other networks than the bundle's is left out."""
    try:
        text = (folder / MANIFEST).read_bytes()
        manifest = json.loads(text)
        if manifest["format"] == 1:
            manifest, arrays = format_1.migrate(manifest, folder, _checksum)
        elif manifest["format"] == FORMAT:
            arrays = {name: _read_arrays(folder, name, checksum) for name, checksum in manifest["checksums"].items()}
        else:
            raise InputError(f"The models in {folder} have format {manifest['format']}. Upgrade InnerEar to use them.")
        return _assemble(manifest, arrays, hashlib.sha256(text).hexdigest())
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{folder} is not a model bundle. Give a folder with {MANIFEST} and its .npz files."
        ) from error


def kept_bundle(folder: Path, device: str) -> Bundle:
    """Loaded onto the device once, and kept until its manifest changes.

    Args:
        folder: The bundle's folder.
        device: auto, cpu or cuda.
    """
    manifest = folder / MANIFEST
    return _kept(folder, device, manifest.exists() and manifest.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _kept(folder: Path, device: str, _version: int) -> Bundle:
    return on_cpu_if_full(load_bundle(folder).on, choose_device(device))


def checksums(bundle: Bundle, names: Iterable[str]) -> dict[str, str]:
    """Of the weights of those named networks that it has, as they are once saved."""
    return {name: _checksum(_arrays(bundle.models[name].network)) for name in names if name in bundle.models}


def _assemble(manifest: dict[str, Any], arrays: Mapping[str, Arrays], checksum: str) -> Bundle:
    def model(name: str, kind: Any) -> Any:
        stored = manifest["networks"][name]
        if stored["architecture"] not in ARCHITECTURES:
            raise InputError(f"The {name} model has an architecture that is unknown here. Upgrade InnerEar to use it.")
        architecture, spec = ARCHITECTURES[stored["architecture"]]
        network = architecture(decode(spec, stored["spec"]))
        for key, tensor in _weights(network).items():
            tensor.copy_(to_tensor(arrays[name][key]))
        return decode(kind, stored, network=on_device(network, CPU).eval())

    def is_current(part: str) -> bool:
        return bool(manifest.get(part)) and manifest[part]["networks"].items() <= manifest["checksums"].items()

    def calibration(name: str) -> Any:
        return decode(Calibration, manifest[name], normal_error=arrays[name]["normal_error"].astype(np.float32))

    names = manifest["networks"]
    return Bundle(
        manifest["name"],
        **{name: model(name, kind) for name, kind in MODELS.items() if name in names},
        landmark_sets={n.removeprefix(SET_PREFIX): model(n, LandmarkSet) for n in names if n.startswith(SET_PREFIX)},
        shape_models=decode(dict[str, ShapeModel], manifest.get("shape_models", {})),
        **{name: calibration(name) for name in CALIBRATIONS if is_current(name)},
        accuracy=decode(Accuracy, manifest["accuracy"]) if is_current("accuracy") else UNMEASURED,
        training=manifest.get("training", {}),
        checksum=checksum,
    )


def _read_arrays(folder: Path, name: str, checksum: str) -> Arrays:
    path = folder / Path(f"{name}.npz").name
    try:
        with np.load(path, allow_pickle=False) as file:
            if _checksum(arrays := dict(file)) == checksum:
                return arrays
    except (OSError, ValueError, EOFError, BadZipFile):
        pass
    raise InputError(f"{path} is missing or does not match its checksum. Copy the model folder again.")


def _array_files(folder: Path) -> set[str]:
    """Those of the bundle that is in the folder, if there is one."""
    try:
        names = json.loads((folder / MANIFEST).read_bytes())["checksums"]
        return {Path(name).with_suffix(".npz").name for name in names}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _weights(network: nn.Module) -> dict[str, torch.Tensor]:
    return {key: tensor for key, tensor in network.state_dict().items() if tensor.is_floating_point()}


def _arrays(network: nn.Module) -> Arrays:
    return {key: to_array(tensor).astype(np.float16) for key, tensor in _weights(network).items()}


def _checksum(arrays: Arrays) -> str:
    """Of the names and values, so that it does not depend on how a version of numpy packs them."""
    digest = hashlib.sha256()
    for key in sorted(arrays):
        digest.update(key.encode() + arrays[key].tobytes())
    return digest.hexdigest()
