"""Landmark names. An array of points follows the order of its names; a missing point is NaN."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

Side = Literal["right", "left"]
SIDES: tuple[Side, Side] = ("right", "left")

Point = tuple[float, float, float]
NamedPoints = dict[str, Point | None]

# The head landmarks that each side has. The first four lie in the temporal bone.
PAIRED = ("cochlear_apex", "cochlear_base", "auditory_canal", "superior_canal_peak", "condyle")
HEAD = (*(f"{side}_{name}" for side in SIDES for name in PAIRED), "nasion")

EAR_SETS = {
    "set_a": (
        "nerve_canal_anterior",
        "nerve_canal_posterior",
        "facial_nerve_exit",
        "facial_nerve_near_cochlea",
        "geniculate_ganglion",
    ),
    "set_b": (
        "sigmoid_sinus",
        "external_canal",
        "jugular_bulb",
        "carotid_artery",
        "basal_turn",
        "round_window_anterior",
        "round_window_posterior",
        "stapes_anterior_crus",
        "stapes_posterior_crus",
        "incus_short_process",
        "pyramidal_process",
        "cochleariform_process",
    ),
    "labyrinth": (
        "apical_turn",
        "middle_turn",
        "basal_turn_inferior",
        "basal_turn_medial",
        "basal_turn_superior",
        "vestibule",
        "lateral_canal",
        "superior_canal",
        "posterior_canal",
        "common_crus",
        "modiolus",
        "aqueduct_midpoint",
    ),
}
EAR = tuple(name for names in EAR_SETS.values() for name in names)


def rows(names: Sequence[str], wanted: Iterable[str]) -> list[int]:
    """Where the wanted landmarks are in an array that follows `names`."""
    return [names.index(name) for name in wanted]


def temporal_bone_rows(side: Side) -> list[int]:
    """The rows of HEAD for one side's apex, base, auditory canal and superior canal peak."""
    return rows(HEAD, (f"{side}_{name}" for name in PAIRED[:4]))


def located_sides(head: np.ndarray) -> list[Side]:
    """Those whose four temporal-bone landmarks are all there."""
    return [side for side in SIDES if not np.isnan(head[temporal_bone_rows(side)]).any()]


def mirrored_rows(names: Sequence[str]) -> list[int]:
    """The order that swaps each right landmark with its left twin."""
    twins = {f"{side}_{name}": f"{other}_{name}" for side, other in (SIDES, SIDES[::-1]) for name in PAIRED}
    return rows(names, (twins.get(name, name) for name in names))


def to_named(names: Sequence[str], points: np.ndarray) -> NamedPoints:
    return {
        name: None if np.isnan(x) else (x, y, z)
        for name, (x, y, z) in zip(names, points.round(3).tolist(), strict=True)
    }


def from_named(names: Sequence[str], named: Mapping[str, Point | None]) -> np.ndarray:
    return np.array([named.get(name) or (np.nan,) * 3 for name in names], dtype=float)


def named_values(names: Sequence[str], values: np.ndarray, points: np.ndarray) -> dict[str, float]:
    """One value for each of the points that is not missing."""
    return {name: round(float(v), 3) for name, v, x in zip(names, values, points[:, 0], strict=True) if not np.isnan(x)}
