"""Opens a format 1 bundle as format 2. What 0.1.0 had in its code stands here as literals, and never changes."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError

TENSORS = "tensors.npz"
WINDOW = [-1000, 2400]
STOPPING = {"max_steps": 40, "refinements": 2, "settled": 0.0, "refinements_are_states": False}
EAR_SEARCH = {"runs": 5, "start_scatter": 1.5, **STOPPING}
EAR_SETTINGS = {"outliers": 5, "most_crop_doubt": 0.72}
SHAPE_ROWS = {"set_a": slice(0, 5), "set_b": slice(5, 17), "labyrinth": slice(17, 29)}  # of the ear agents
AUTOENCODER_INPUT = {
    "width": 24.0,
    "centre": [-2.7, 6.2, 1.2],
    "window": WINDOW,
    "unit_range": [0, 2000],
    "floor": -0.05,
}
RECONSTRUCTION = {
    "map_size": 64,
    "smoothing": 1.3,
    "fit_reach": 3.5,
    "fit_blurs": [[1.5, 1.5, 1.5], [2, 0, 0]],
    "patch": 8,
    "patch_reach": None,
}
SEGMENTER = {
    "architecture": "u_net",
    "spec": {
        "outputs": ["none", "cochlea", "vestibule", "nerve_canal", "auditory_canal", "aqueduct"],
        "block": {"shape": [72, 88, 88], "spacing": 0.3, "centre": [-0.5, 6.4, 1.2]},
        "window": WINDOW,
        "channels": [32, 48, 64],
    },
    "least": {
        "specks": {"cochlea": 2.0, "vestibule": 0.5},
        "structures": {"cochlea": 0.5, "vestibule": 2.0, "auditory_canal": 3.0},
        "canal": 0.4,
        "canal_reach": 2.0,
        "spiral": 25.0,
        "modiolus": 0.22,
    },
}
SCORE_SETTINGS = {
    "floors": {"doubt": 0.05, "displacement": 0.3, "reconstruction": 2.2},
    "uncounted": {"doubt": ["aqueduct_midpoint"], "displacement": ["aqueduct_midpoint"]},
    "least_deviation": 0.02,
    "most_excess": 4.0,
    "scanner_quantile": 0.3,
    "most_from_scanner": 2.5,
    "peak_reach": 3.0,
    "noise_reach": 3.5,
    "usual_noise": 0.2,
    "heatmap_fade": [3.0, 4.5],
}

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]


def migrate(old: Json, folder: Path, checksum: Callable[[Arrays], str]) -> tuple[Json, dict[str, Arrays]]:
    """The manifest of format 2, and the arrays of each of its files."""
    arrays = _arrays(folder / TENSORS, old["checksums"][TENSORS])
    checksums = {name: checksum(each) for name, each in arrays.items()}
    calibration, ear_landmarks = old["calibration"], old["ear"]["landmarks"]
    networks = {
        "head": _head(old["head"]),
        "ear": _framed_agents(old["ear"], old["homes"]) | {"scored": calibration["landmarks"], **EAR_SETTINGS},
        "autoencoder": {"architecture": "autoencoder", "spec": old["autoencoder"] | AUTOENCODER_INPUT} | RECONSTRUCTION,
        "segmenter": SEGMENTER,
    }
    for name, each in old["landmark_sets"].items():
        own = {"frame": each["frame"], "most_doubt": 0.78, "most_spread": 3.0}
        networks[f"set_{name}"] = _framed_agents(each["team"], each["homes"]) | own
    manifest = {
        "name": old["name"],
        "checksums": checksums,
        "networks": networks,
        "shape_models": {
            name: shape | {"landmarks": ear_landmarks[SHAPE_ROWS[name]]} for name, shape in old["shapes"].items()
        },
        "calibration": calibration
        | {
            "networks": {name: checksums[name] for name in ("ear", "autoencoder")},
            "normal": calibration["normal"] | {"settings": SCORE_SETTINGS, "landmarks": calibration["landmarks"]},
        },
        "accuracy": {
            "networks": {name: checksums[name] for name in ("ear", "autoencoder", "segmenter")},
            "thicknesses": [0.6, 1.0, 1.5],
            "errors": old["limits"]["errors"],
            "sensitivities": old["limits"]["flagged"],
        },
        "training": old["training"],
    }
    return manifest, arrays


def _arrays(path: Path, sha256: str) -> dict[str, Arrays]:
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise InputError(f"{path} does not match its checksum. Copy the model folder again.")
    arrays: dict[str, Arrays] = {}
    with np.load(path, allow_pickle=False) as file:
        for key in file:
            network, _, name = key.rpartition("/")
            arrays.setdefault(network or "calibration", {})[name] = file[key]
    return arrays


def _q_network(team: Json) -> Json:
    return {"architecture": "q_network", "spec": team | {"window": WINDOW}}


def _framed_agents(team: Json, homes: list[list[float]]) -> Json:
    return _q_network(team) | {"search": EAR_SEARCH, "mean_positions": dict(zip(team["landmarks"], homes, strict=True))}


def _head(team: Json) -> Json:
    in_bone = {name: not name.endswith(("condyle", "nasion")) for name in team["landmarks"]}
    return _q_network(team) | {
        "rough": {"runs": 4, "start_scatter": 12.0, **STOPPING},
        "fine": {"runs": 6, "start_scatter": 2.0, **STOPPING},
        "fine_turn": 4.0,
        "rough_scales": 3,
        "doubt_scale": 2,
        "confidence": {
            "doubts": {name: 0.78 if is_bone else 0.64 for name, is_bone in in_bone.items()},
            "spreads": {name: 4.5 if is_bone else 3.0 for name, is_bone in in_bone.items()},
            "mean_doubt": 0.64,
            "rough_doubt": 0.68,
            "given_doubt": 0.85,
        },
    }
