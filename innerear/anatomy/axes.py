"""The labyrinth's own directions, in the frame that lays the mean right labyrinth on it: x medial, y back, z up."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..catalogue.structures import Structure
from ..core.geometry import distances, unit
from .segmentation import Segmentation

# Of the mean labyrinth. They stand in where a structure is missing.
LATERAL_NORMAL = unit([-0.07, 0.48, 0.87])
SUPERIOR_NORMAL = unit([0.72, -0.57, 0.39])
MODIOLAR_AXIS = unit([-0.42, -0.9, -0.05])

CANALS = ("lateral_canal", "superior_canal", "posterior_canal")
CANAL_REACH = 2.0  # mm around a canal's usual place
LEAST_CANAL = 0.4  # mm³ within that reach; a normal canal has about 3
LEAST_VOLUMES = {  # mm³, below which a structure counts as absent
    "cochlea": (Structure.COCHLEA, 0.5),
    "vestibule": (Structure.VESTIBULE, 2.0),
    "auditory_canal": (Structure.AUDITORY_CANAL, 3.0),
}
LEAST_SPIRAL = 25.0  # mm³; a smaller cochlea has no basal turn to go by
CORE = np.array([point for point in product(np.linspace(-0.9, 0.9, 7), repeat=3) if np.linalg.norm(point) < 1.01])
LEAST_CORE = 0.22  # share of bone within that millimetre of the modiolus's centre; a normal ear has 0.4 or more

Points = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Axes:
    """Each direction is None where its structure is missing."""

    absent: list[str]
    lateral_normal: np.ndarray | None
    superior_normal: np.ndarray | None
    modiolar: np.ndarray | None

    @property
    def up(self) -> np.ndarray:
        return LATERAL_NORMAL if self.lateral_normal is None else self.lateral_normal

    @property
    def superior(self) -> np.ndarray:
        return SUPERIOR_NORMAL if self.superior_normal is None else self.superior_normal

    @property
    def axis(self) -> np.ndarray:
        return MODIOLAR_AXIS if self.modiolar is None else self.modiolar


def find_axes(outline: Segmentation, found: Points, usual: Points) -> Axes:
    """From the agents' landmarks, and the places that the mean labyrinth has for them."""
    vestibular = outline.points(Structure.VESTIBULE)
    absent = [name for name, (structure, least) in LEAST_VOLUMES.items() if outline.volume(structure) < least]
    for name in CANALS:
        if (distances(vestibular, usual[name]) < CANAL_REACH).sum() * outline.voxel_volume < LEAST_CANAL:
            absent.append(name)
    if "cochlea" not in absent and outline.share((Structure.NONE,), found["modiolus"] + CORE).mean() < LEAST_CORE:
        absent.append("modiolus")

    def plane(canal: str, normal: np.ndarray, on_arc: np.ndarray) -> np.ndarray | None:
        if canal in absent:
            return None
        arc = vestibular[on_arc & (np.abs((vestibular - found[canal]) @ normal) < 1.7)]
        return _refined(normal, np.linalg.eigh(np.cov(arc.T))[1][:, 0]) if len(arc) > 20 else None

    x, y, z = (vestibular - usual["vestibule"]).T
    # The duct climbs as it turns, so the basal turn's plane leans a little from the modiolus.
    climb, basal = _basal_normal(usual), _basal_normal(found)
    has_spiral = outline.volume(Structure.COCHLEA) > LEAST_SPIRAL and np.linalg.norm(basal) > 1
    change = (unit(basal) - unit(climb)) * np.sign(climb @ MODIOLAR_AXIS) if has_spiral else None
    return Axes(
        absent,
        plane("lateral_canal", LATERAL_NORMAL, (x < -2) & (y < 5.2)),
        plane("superior_canal", SUPERIOR_NORMAL, z > 3.2),
        None if change is None else _refined(MODIOLAR_AXIS, unit(MODIOLAR_AXIS + change)),
    )


def _basal_normal(points: Points) -> np.ndarray:
    inferior, medial, superior = (points[f"basal_turn_{part}"] for part in ("inferior", "medial", "superior"))
    return np.cross(inferior - medial, superior - medial)


def _refined(usual: np.ndarray, measured: np.ndarray) -> np.ndarray | None:
    """The measured direction, unless it is so far from the usual one that something else was measured."""
    agreement = usual @ measured
    return measured * np.sign(agreement) if abs(agreement) > np.cos(np.radians(25)) else None
