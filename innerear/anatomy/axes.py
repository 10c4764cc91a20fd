"""The labyrinth's own directions, in the frame that lays the mean right labyrinth on it: x medial, y back, z up."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..catalogue.structures import INNER_EAR, Structure
from ..core.geometry import distances, unit
from ..records.anatomy import LeastSizes
from .segmentation import Segmentation

# Of the mean labyrinth. They stand in where a structure is missing.
LATERAL_NORMAL = unit([-0.07, 0.48, 0.87])
SUPERIOR_NORMAL = unit([0.72, -0.57, 0.39])
MODIOLAR_AXIS = unit([-0.42, -0.9, -0.05])

CANALS = ("lateral_canal", "superior_canal", "posterior_canal")
# Points within 1 mm of the origin.
UNIT_BALL = np.array([point for point in product(np.linspace(-0.9, 0.9, 7), repeat=3) if np.linalg.norm(point) < 1.01])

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


def find_axes(segmentation: Segmentation, found: Points, usual: Points, least: LeastSizes) -> Axes:
    """From the agents' landmarks (`found`), and the mean labyrinth's (`usual`)."""
    vestibular, absent = segmentation.points(Structure.VESTIBULE), _absent(segmentation, found, usual, least)

    def plane(canal: str, normal: np.ndarray, on_arc: np.ndarray) -> np.ndarray | None:
        if canal in absent:
            return None
        arc = vestibular[on_arc & (np.abs((vestibular - found[canal]) @ normal) < 1.7)]
        return _refined(normal, np.linalg.eigh(np.cov(arc.T))[1][:, 0]) if len(arc) > 20 else None

    x, y, z = (vestibular - usual["vestibule"]).T
    # The duct climbs as it turns, so the basal turn's plane leans a little from the modiolus.
    climb, basal = _basal_normal(usual), _basal_normal(found)
    has_spiral = segmentation.volume(Structure.COCHLEA) > least.spiral and np.linalg.norm(basal) > 1
    change = (unit(basal) - unit(climb)) * np.sign(climb @ MODIOLAR_AXIS) if has_spiral else None
    return Axes(
        absent,
        plane("lateral_canal", LATERAL_NORMAL, (x < -2) & (y < 5.2)),
        plane("superior_canal", SUPERIOR_NORMAL, z > 3.2),
        None if change is None else _refined(MODIOLAR_AXIS, unit(MODIOLAR_AXIS + change)),
    )


def _absent(segmentation: Segmentation, found: Points, usual: Points, least: LeastSizes) -> list[str]:
    """The parts that the segmentation lacks, whether or not the scan could show them."""
    absent = [each.id for each in INNER_EAR if segmentation.volume(each) < least.structures.get(each.id, 0)]
    vestibular = segmentation.points(Structure.VESTIBULE)
    for name in CANALS:
        places = _places_of_canal(found[name], usual[name], usual["vestibule"], least.canal_reach)
        voxels = max((distances(vestibular, place) < least.canal_reach).sum() for place in places)
        if voxels * segmentation.voxel_volume < least.canal:
            absent.append(name)
    bone = segmentation.filled((Structure.NONE,), found["modiolus"] + UNIT_BALL).mean()
    return absent + ["modiolus"] * ("cochlea" not in absent and bool(bone < least.modiolus))


def _places_of_canal(found: np.ndarray, usual: np.ndarray, vestibule: np.ndarray, reach: float) -> list[np.ndarray]:
    """Where a canal is sought: at its usual place, and at its agent's if that is near."""
    if not distances(found, usual) < 2 * reach:
        return [usual]
    # The agent of a missing canal drifts to the vestibule's wall, so its place counts no closer in than the usual one.
    radius = max(distances(found, vestibule), distances(usual, vestibule))
    return [usual, vestibule + radius * unit(found - vestibule)]


def _basal_normal(points: Points) -> np.ndarray:
    inferior, medial, superior = (points[f"basal_turn_{part}"] for part in ("inferior", "medial", "superior"))
    return np.cross(inferior - medial, superior - medial)


def _refined(usual: np.ndarray, measured: np.ndarray) -> np.ndarray | None:
    """The measured direction, unless it is so far from the usual one that something else was measured."""
    agreement = usual @ measured
    return measured * np.sign(agreement) if abs(agreement) > np.cos(np.radians(25)) else None
