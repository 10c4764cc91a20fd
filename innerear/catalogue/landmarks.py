"""The table of landmarks. An array of points follows the order of its names; a missing point is NaN."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

Side = Literal["right", "left"]
SIDES: tuple[Side, Side] = ("right", "left")

Point = tuple[float, float, float]
NamedPoints = dict[str, Point | None]

# Each landmark's definition, for the person who places or reads it.
# Each side has these head landmarks. The first four lie in the temporal bone.
_PAIRED = {
    "cochlear_apex": "The tip of the cochlea; without a cochlea, where it would be.",
    "cochlear_base": "The middle of the nerve canal, just below the cochlea's base.",
    "auditory_canal": "On the internal auditory canal's axis, about 9 mm from the cochlear base.",
    "superior_canal_peak": "The highest point of the superior semicircular canal.",
    "condyle": "The top of the jaw's condyle.",
}
_MIDLINE = {
    "nasion": "The deepest point of the skin between brow and nose.",
}
_EAR_SETS = {
    "set_a": {
        "nerve_canal_anterior": "The front wall of the bony cochlear nerve canal, seen axially.",
        "nerve_canal_posterior": "The back wall of the bony cochlear nerve canal, seen axially.",
        "facial_nerve_exit": "Where the facial nerve leaves the internal auditory canal.",
        "facial_nerve_near_cochlea": "The facial nerve's closest point to the cochlea.",
        "geniculate_ganglion": "The facial nerve's first bend.",
    },
    "set_b": {
        "sigmoid_sinus": "The sinus's wall where it is closest to the external canal.",
        "external_canal": "The canal's wall where it is closest to the sigmoid sinus.",
        "jugular_bulb": "The bulb's wall closest to the round window.",
        "carotid_artery": "The artery's wall closest to the cochlea's basal turn.",
        "basal_turn": "The basal turn's wall closest to the jugular bulb.",
        "round_window_anterior": "The front edge of the round window.",
        "round_window_posterior": "The back edge of the round window.",
        "stapes_anterior_crus": "The middle of the stapes' front crus.",
        "stapes_posterior_crus": "The middle of the stapes' back crus.",
        "incus_short_process": "The tip of the short process.",
        "pyramidal_process": "The tip of the process, in the middle ear's back wall.",
        "cochleariform_process": "The tip of the process, in front of the oval window.",
    },
    "labyrinth": {
        "apical_turn": "The centre of the cochlea's last turn.",
        "middle_turn": "The middle of the duct at 540°, counted from the lateral side of the modiolus.",
        "basal_turn_inferior": "The middle of the duct at 90°, counted from the lateral side of the modiolus.",
        "basal_turn_medial": "The middle of the duct at 180°, counted from the lateral side of the modiolus.",
        "basal_turn_superior": "The middle of the duct at 270°, counted from the lateral side of the modiolus.",
        "vestibule": "The centre of the vestibule.",
        "lateral_canal": "In the lumen, at the most lateral point of the canal's arc.",
        "superior_canal": "In the lumen, halfway up the canal's front limb.",
        "posterior_canal": "In the lumen, at the point of the canal's arc farthest from the vestibule.",
        "common_crus": "In the lumen, where the superior and posterior canals join.",
        "modiolus": "The middle of the bony core of the cochlea.",
        "aqueduct_midpoint": "In the vestibular aqueduct, halfway from the vestibule to its opening.",
    },
}
SET_TITLES = {"set_a": "set A", "set_b": "set B", "labyrinth": "labyrinth"}

PAIRED = tuple(_PAIRED)
HEAD = (*(f"{side}_{name}" for side in SIDES for name in PAIRED), *_MIDLINE)
EAR_SETS = {name: tuple(landmarks) for name, landmarks in _EAR_SETS.items()}
EAR = tuple(name for names in EAR_SETS.values() for name in names)
DEFINITIONS = _PAIRED | _MIDLINE | {name: text for each in _EAR_SETS.values() for name, text in each.items()}


def definition(name: str) -> str:
    side, _, rest = name.partition("_")
    return DEFINITIONS[rest if side in SIDES else name]


def title(name: str) -> str:
    return name.replace("_", " ").capitalize()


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
    return {name: round(float(v), 4) for name, v, x in zip(names, values, points[:, 0], strict=True) if not np.isnan(x)}


def reordered(values: np.ndarray, names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Rows that follow `names`, in the order of `wanted`; NaN for a name that has none."""
    by_name = dict(zip(names, values, strict=True))
    return np.array([by_name.get(name, np.full(values.shape[1:], np.nan)) for name in wanted])
