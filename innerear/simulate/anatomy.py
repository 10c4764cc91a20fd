"""Anatomy as layers of tissue, painted in order onto any grid. It knows nothing of scanners."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..catalogue.structures import Structure
from ..core.geometry import unit
from ..scan.volume import AIR
from .shapes import Coordinates, Solid, Warp


@dataclass(frozen=True)
class Waves:
    """A smooth random field."""

    size: float  # of its bumps, in mm
    seed: int
    deviation: float = 1.0

    def values(self, at: Coordinates) -> np.ndarray:
        waves, rng = 32, np.random.default_rng(self.seed)
        frequencies = unit(rng.normal(size=(waves, 3))).T * rng.uniform(0.4, 1.3, waves) * np.pi / self.size
        x, y, z = (np.exp(1j * axis[..., None] * f) for axis, f in zip(at, frequencies, strict=True))
        rows = (y * z * np.exp(2j * np.pi * rng.random(waves)) * self.deviation * (2 / waves) ** 0.5)[:, :, 0]
        # The real part of rows @ x, without the imaginary half of the work.
        return rows.astype(np.complex64).view(np.float32) @ x[0, 0].conj().astype(np.complex64).view(np.float32).T


def draw_waves(rng: np.random.Generator, size: float, deviation: float = 1.0) -> Waves:
    return Waves(size, int(rng.integers(2**31)), deviation)


@dataclass(frozen=True)
class Foam:
    """Cells within walls: air cells, or marrow among trabeculae. Walls lie where the waves are near zero."""

    cell: float  # HU
    wall: float  # HU
    thickness: float  # of the walls: 0 is none, 2 is nearly solid
    waves: Waves

    def values(self, at: Coordinates) -> np.ndarray:
        walls = (0.5 + 2.5 * (float(self.thickness) - np.abs(self.waves.values(at)))).clip(0, 1)
        return float(self.cell) + float(self.wall - self.cell) * walls


# A tissue (HU, or a foam), and how many mm beyond the solids' surface it reaches; negative is inside.
Coat = tuple[float | Foam, float]


@dataclass(frozen=True)
class TissueLayer:
    """The union of some solids, painted with coats from the outermost inwards."""

    solids: Sequence[Solid]
    coats: Sequence[Coat]
    roughness: Waves | None = None  # moves the surface, in mm
    softness: float = 0.0  # mm over which a coat fades into what lies beneath
    inside: Sequence[Solid] = ()  # if any, nothing is painted beyond them
    structure: Structure | None = None  # what the layer is in a label map; None leaves that as it is

    def warped(self, warp: Warp) -> "TissueLayer":
        solids, inside = ([solid.warped(warp) for solid in group] for group in (self.solids, self.inside))
        return replace(self, solids=solids, inside=inside)


@dataclass(frozen=True)
class Anatomy:
    layers: Sequence[TissueLayer]
    landmarks: dict[str, np.ndarray]  # a structure that is absent has no entry

    def __add__(self, later: "Anatomy") -> "Anatomy":
        return Anatomy([*self.layers, *later.layers], self.landmarks | later.landmarks)

    def warped(self, warp: Warp) -> "Anatomy":
        return Anatomy(
            [layer.warped(warp) for layer in self.layers],
            {name: warp(point) for name, point in self.landmarks.items()},
        )

    def points(self, names: Iterable[str]) -> np.ndarray:
        return np.array([self.landmarks.get(name, np.full(3, np.nan)) for name in names])

    def paint(self, origin: np.ndarray, spacing: np.ndarray, size: np.ndarray) -> np.ndarray:
        """HU on a grid along the patient's axes, indexed [z, y, x], with edges one voxel soft."""
        voxels, grid = np.full(size[::-1], AIR, dtype=np.float32), coordinates(origin, spacing, size)
        for layer in self.layers:
            edge = max(float(spacing.mean()), float(layer.softness))
            block, at, distance = _distance_to(layer, voxels, grid, edge)
            for tissue, reach in layer.coats if block.size else ():
                cover = (0.5 + (float(reach) - distance) / edge).clip(0, 1)
                block += ((tissue.values(at) if isinstance(tissue, Foam) else float(tissue)) - block) * cover
        return voxels

    def label(self, origin: np.ndarray, spacing: np.ndarray, size: np.ndarray) -> np.ndarray:
        """The `Structure` at each voxel of such a grid."""
        labels, grid = np.zeros(size[::-1], dtype=np.uint8), coordinates(origin, spacing, size)
        for layer in self.layers:
            if layer.structure is not None:
                block, _, distance = _distance_to(layer, labels, grid, float(spacing.mean()))
                block[distance < layer.coats[-1][1]] = layer.structure
        return labels


def coordinates(origin: np.ndarray, spacing: np.ndarray, size: np.ndarray) -> Coordinates:
    return tuple(
        (origin[axis] + spacing[axis] * np.arange(size[axis])).astype(np.float32).reshape(shape)
        for axis, shape in enumerate([(1, 1, -1), (1, -1, 1), (-1, 1, 1)])
    )


def _distance_to(
    layer: TissueLayer, voxels: np.ndarray, at: Coordinates, edge: float
) -> tuple[np.ndarray, Coordinates, np.ndarray]:
    """A view of the voxels that the layer can reach, their coordinates, and their distance from its surface."""
    reach, bumps = layer.coats[0][1], 2 * layer.roughness.deviation if layer.roughness else 0
    margin = max(reach, 0) + edge + bumps
    voxels, at = _within(voxels, at, layer.solids, margin)
    distance = _union(layer.solids, voxels.shape, at, margin)
    if layer.roughness and voxels.size:
        distance += layer.roughness.values(at).clip(-bumps, bumps)
    if layer.inside:
        np.maximum(distance, _union(layer.inside, voxels.shape, at, edge) + float(reach + edge / 2), out=distance)
    return voxels, at, distance


def _union(solids: Sequence[Solid], shape: tuple[int, ...], at: Coordinates, margin: float) -> np.ndarray:
    """The distance to the nearest solid, or `margin` where that is less."""
    distance = np.full(shape, margin, dtype=np.float32)
    for piece in (piece for solid in solids for piece in solid.pieces()) if distance.size else ():
        block, block_at = _within(distance, at, [piece], margin)
        if block.size:
            np.minimum(block, piece.distance(block_at), out=block)
    return distance


def _within(
    voxels: np.ndarray, at: Coordinates, solids: Sequence[Solid], margin: float
) -> tuple[np.ndarray, Coordinates]:
    """Views of the part of a block that the solids can reach."""
    bounds = np.array([solid.bounds() for solid in solids]).reshape(-1, 2, 3)
    low, high = bounds[:, 0].min(axis=0, initial=np.inf), bounds[:, 1].max(axis=0, initial=-np.inf)
    limits = np.column_stack([low - margin, high + margin])
    i, j, k = (slice(*axis.ravel().searchsorted(limit)) for axis, limit in zip(at, limits, strict=True))
    return voxels[k, j, i], (at[0][:, :, i], at[1][:, j], at[2][k])
