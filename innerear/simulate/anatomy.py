"""Anatomy as layers of tissue, painted in order onto any grid. It knows nothing of scanners."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

import numpy as np

from ..catalogue.structures import INNER_EAR, Structure, Structures
from ..core.geometry import unit
from ..scan.volume import AIR
from .shapes import Coordinates, Solid, Warp


@dataclass(frozen=True)
class SmoothNoise:
    """A smooth random field: a sum of plane waves in random directions."""

    size: float  # the width of one bump, in mm
    seed: int
    deviation: float = 1.0  # standard deviation of the values

    def values(self, at: Coordinates) -> np.ndarray:
        waves, rng = 32, np.random.default_rng(self.seed)
        frequencies = unit(rng.normal(size=(waves, 3))).T * rng.uniform(0.4, 1.3, waves) * np.pi / self.size
        x, y, z = (np.exp(1j * axis[..., None] * f) for axis, f in zip(at, frequencies, strict=True))
        rows = (y * z * np.exp(2j * np.pi * rng.random(waves)) * self.deviation * (2 / waves) ** 0.5)[:, :, 0]
        # Only the real part of this complex product is needed, which one real product gives in half the time.
        return rows.astype(np.complex64).view(np.float32) @ x[0, 0].conj().astype(np.complex64).view(np.float32).T


def draw_noise(rng: np.random.Generator, size: float, deviation: float = 1.0) -> SmoothNoise:
    return SmoothNoise(size, int(rng.integers(2**31)), deviation)


@dataclass(frozen=True)
class PorousBone:
    """Air cells, or marrow among trabeculae. The bony walls lie where the pattern is near zero."""

    cell: float  # HU
    wall: float  # HU
    thickness: float  # 0 gives no walls, and 2 nearly solid bone
    pattern: SmoothNoise

    def values(self, at: Coordinates) -> np.ndarray:
        walls = (0.5 + 2.5 * (float(self.thickness) - np.abs(self.pattern.values(at)))).clip(0, 1)
        return float(self.cell) + float(self.wall - self.cell) * walls


# A tissue (in HU, or porous bone), and its surface's offset from the solids' in mm; negative is inwards.
Shell = tuple[float | PorousBone, float]


@dataclass(frozen=True)
class TissueLayer:
    """The union of some solids, painted with shells from the outermost inwards."""

    solids: Sequence[Solid]
    shells: Sequence[Shell]
    roughness: SmoothNoise | None = None  # displaces the surface, in mm
    softness: float = 0.0  # mm over which a shell fades into what lies beneath
    inside: Sequence[Solid] = ()  # clips the layer to these solids, if there are any
    labels: Structures = ()  # what it is in a label map, the most specific first; with none, it changes no label

    def warped(self, warp: Warp) -> "TissueLayer":
        solids, inside = ([solid.warped(warp) for solid in group] for group in (self.solids, self.inside))
        return replace(self, solids=solids, inside=inside)


@dataclass(frozen=True)
class Anatomy:
    """Tissue layers, of which later ones cover earlier ones, and the true landmarks in LPS millimetres."""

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
        """The named landmarks' positions, with NaN for those that are absent."""
        return np.array([self.landmarks.get(name, np.full(3, np.nan)) for name in names])

    def paint(self, origin: np.ndarray, spacing: np.ndarray, size: np.ndarray) -> np.ndarray:
        """HU on a grid along the patient's axes, indexed [z, y, x]. Edges are blurred over one voxel.

        Args:
            origin: The first voxel's centre, in LPS millimetres.
            spacing: Millimetres between voxels along x, y and z.
            size: The number of voxels along x, y and z.
        """
        voxels, grid = np.full(size[::-1], AIR, dtype=np.float32), coordinates(origin, spacing, size)
        for layer in self.layers:
            edge = max(float(spacing.mean()), float(layer.softness))
            block, at, distance = _distance_to(layer, voxels, grid, edge)
            for tissue, reach in layer.shells if block.size else ():
                cover = (0.5 + (float(reach) - distance) / edge).clip(0, 1)
                block += ((tissue.values(at) if isinstance(tissue, PorousBone) else float(tissue)) - block) * cover
        return voxels

    def label(
        self, origin: np.ndarray, spacing: np.ndarray, size: np.ndarray, wanted: Structures = INNER_EAR
    ) -> np.ndarray:
        """Which of the `wanted` structures is at each voxel. The other arguments are those of `paint`."""
        labels, grid = np.zeros(size[::-1], dtype=np.uint8), coordinates(origin, spacing, size)
        for layer in dropwhile(lambda layer: not {*layer.labels} & {*wanted}, self.layers):
            if layer.labels:
                block, _, distance = _distance_to(layer, labels, grid, float(spacing.mean()))
                block[distance < layer.shells[-1][1]] = next((s for s in layer.labels if s in wanted), Structure.NONE)
        return labels


def coordinates(origin: np.ndarray, spacing: np.ndarray, size: np.ndarray) -> Coordinates:
    """The voxel centres' x, y and z, shaped to broadcast against each other."""
    return tuple(
        (origin[axis] + spacing[axis] * np.arange(size[axis])).astype(np.float32).reshape(shape)
        for axis, shape in enumerate([(1, 1, -1), (1, -1, 1), (-1, 1, 1)])
    )


def _distance_to(
    layer: TissueLayer, voxels: np.ndarray, at: Coordinates, edge: float
) -> tuple[np.ndarray, Coordinates, np.ndarray]:
    """A view of the voxels that the layer can reach, their coordinates, and their distance from its surface."""
    reach, bumps = layer.shells[0][1], 2 * layer.roughness.deviation if layer.roughness else 0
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
