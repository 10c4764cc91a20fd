"""A segmented inner ear, and the calipers that read it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..catalogue.structures import Structure
from ..core.geometry import transform, unit
from ..scan.volume import Volume

SMALLEST_PARTS = {Structure.COCHLEA: 2.0, Structure.VESTIBULE: 0.5}  # mm³; smaller specks are noise
CALIPER_STEP = 0.05  # mm

Structures = tuple[Structure, ...]
LABYRINTH: Structures = (Structure.COCHLEA, Structure.VESTIBULE)


@dataclass(frozen=True)
class Segmentation:
    shares: np.ndarray  # (structures, z, y, x): how much of each voxel each structure fills
    labels: Volume  # the likeliest structure, without specks

    @classmethod
    def of(cls, shares: np.ndarray, affine: np.ndarray) -> "Segmentation":
        labels = shares.argmax(axis=0).astype(np.uint8)
        voxel = abs(np.linalg.det(affine))
        for structure, smallest in SMALLEST_PARTS.items():
            parts, _ = ndimage.label(labels == structure)
            specks = np.bincount(parts.ravel()) * voxel < smallest
            labels[specks[parts] & (parts > 0)] = Structure.NONE
        return cls(shares, Volume(labels, affine))

    @classmethod
    def of_labels(cls, labels: Volume) -> "Segmentation":
        return cls(np.array([labels.voxels == structure for structure in Structure]).view(np.uint8), labels)

    def seen_from(self, frame: np.ndarray) -> "Segmentation":
        """The same outline in the frame's coordinates."""
        return Segmentation(self.shares, Volume(self.labels.voxels, np.linalg.inv(frame) @ self.labels.affine))

    def points(self, structure: Structure) -> np.ndarray:
        """The centres of its voxels."""
        return transform(self.labels.affine, np.argwhere(self.labels.voxels == structure)[:, ::-1])

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.labels.affine)))

    def volume(self, structure: Structure) -> float:
        return float((self.labels.voxels == structure).sum()) * self.voxel_volume

    def share(self, structures: Structures, points: np.ndarray) -> np.ndarray:
        """How much the structures fill at each point (..., 3)."""
        return np.sum([self.labels.sample(points, self.shares[structure]) for structure in structures], axis=0)

    def slab(self, structures: Structures, points: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Like `share`, but the most within the vector `depth` on either side of each point."""
        steps = np.linspace(-1, 1, 2 * round(np.linalg.norm(depth) / 0.25) + 1)
        return self.share(structures, points[..., None, :] + steps[:, None] * depth).max(axis=-1)

    def span(
        self, structures: Structures, through: np.ndarray, direction: np.ndarray, reach: float, depth: np.ndarray
    ) -> np.ndarray | None:
        """The outermost two points at which a line, widened to a slab, meets the structures."""
        line = _line(through, direction, reach)
        inside = line[self.slab(structures, line, depth) > 0.5]
        return inside[[0, -1]] if len(inside) > 1 else None

    def width(self, structures: Structures, through: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
        """The two walls around a point. Shares are summed, so that a space thinner than a voxel gets its due."""
        line = _line(through, direction, reach)
        shares = self.share(structures, line)
        runs, _ = ndimage.label(shares > 0.1)
        own = shares * (runs == runs[len(runs) // 2]) * (runs > 0)
        middle = own @ line / own.sum() if own.any() else through
        return middle + np.outer((-0.5, 0.5), unit(direction)) * own.sum() * CALIPER_STEP


def _line(through: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
    steps = round(reach / CALIPER_STEP)
    return through + np.outer(np.arange(-steps, steps + 1) * CALIPER_STEP, unit(direction))
