"""Anatomy as layers of tissue, painted in order onto any grid. It knows nothing of scanners."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..geometry import unit
from ..scan.volume import AIR
from .shapes import Coordinates, Solid, Warp


@dataclass(frozen=True)
class Foam:
    """Cells within walls: air cells, or marrow among trabeculae."""

    cell: float  # HU
    wall: float  # HU
    size: float  # mm
    thickness: float  # of the walls: 0 is none, 2 is nearly solid
    seed: int

    def values(self, at: Coordinates) -> np.ndarray:
        """Walls lie where a sum of random waves is near zero."""
        waves, rng = 32, np.random.default_rng(self.seed)
        frequencies = unit(rng.normal(size=(waves, 3))).T * rng.uniform(0.4, 1.3, waves) * np.pi / self.size
        x, y, z = (np.exp(1j * axis[..., None] * f) for axis, f in zip(at, frequencies, strict=True))
        rows = (y * z * np.exp(2j * np.pi * rng.random(waves)))[:, :, 0]
        field = (rows.astype(np.complex64) @ x[0, 0].T.astype(np.complex64)).real * (2 / waves) ** 0.5
        return self.cell + (self.wall - self.cell) * (0.5 + 2.5 * (self.thickness - np.abs(field))).clip(0, 1)


# A tissue (HU, or a foam), and how many mm beyond the solids' surface it reaches; negative is inside.
Coat = tuple[float | Foam, float]


@dataclass(frozen=True)
class Layer:
    """The union of some solids, painted with coats from the outermost inwards."""

    solids: Sequence[Solid]
    coats: Sequence[Coat]


@dataclass(frozen=True)
class Anatomy:
    layers: Sequence[Layer]
    landmarks: dict[str, np.ndarray]  # a structure that is absent has no entry

    def warped(self, warp: Warp) -> "Anatomy":
        return Anatomy(
            [replace(layer, solids=[solid.warped(warp) for solid in layer.solids]) for layer in self.layers],
            {name: warp(point) for name, point in self.landmarks.items()},
        )

    def points(self, names: Iterable[str]) -> np.ndarray:
        return np.array([self.landmarks.get(name, np.full(3, np.nan)) for name in names])

    def paint(self, origin: np.ndarray, spacing: np.ndarray, size: np.ndarray) -> np.ndarray:
        """HU on a grid along the patient's axes, indexed [z, y, x], with edges one voxel soft."""
        voxels = np.full(size[::-1], AIR, dtype=np.float32)
        at = tuple(
            (origin[axis] + spacing[axis] * np.arange(size[axis])).astype(np.float32).reshape(shape)
            for axis, shape in enumerate([(1, 1, -1), (1, -1, 1), (-1, 1, 1)])
        )
        for layer in self.layers:
            _paint_layer(layer, voxels, at, edge=float(spacing.mean()))
        return voxels


def _paint_layer(layer: Layer, voxels: np.ndarray, at: Coordinates, edge: float) -> None:
    margin = max(layer.coats[0][1], 0) + edge
    voxels, at = _within(voxels, at, layer.solids, margin)
    if not voxels.size:
        return
    distance = np.full_like(voxels, margin)
    for piece in (piece for solid in layer.solids for piece in solid.pieces()):
        block, block_at = _within(distance, at, [piece], margin)
        if block.size:
            np.minimum(block, piece.distance(block_at), out=block)
    for tissue, reach in layer.coats:
        cover = (0.5 + (float(reach) - distance) / edge).clip(0, 1)
        voxels += ((tissue.values(at) if isinstance(tissue, Foam) else float(tissue)) - voxels) * cover


def _within(
    voxels: np.ndarray, at: Coordinates, solids: Sequence[Solid], margin: float
) -> tuple[np.ndarray, Coordinates]:
    """Views of the part of a block that the solids can reach."""
    bounds = np.array([solid.bounds() for solid in solids])
    limits = np.column_stack([bounds[:, 0].min(axis=0) - margin, bounds[:, 1].max(axis=0) + margin])
    i, j, k = (slice(*axis.ravel().searchsorted(limit)) for axis, limit in zip(at, limits, strict=True))
    return voxels[k, j, i], (at[0][:, :, i], at[1][:, j], at[2][k])
