"""A segmented inner ear, and the calipers that read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..catalogue.structures import Structure, Structures
from ..core.geometry import affine_of, transform, unit
from ..scan.volume import Volume

CALIPER_STEP = 0.05  # mm


@dataclass(frozen=True)
class LeastSizes:
    """Below these, what a segmenter outlines counts as noise or as absent. Volumes are mm³."""

    specks: dict[str, float]  # by structure: smaller separate pieces are removed
    structures: dict[str, float]  # by structure: with less in all, it is absent
    canal: float  # of a semicircular canal, within `canal_reach` mm of its mean position
    canal_reach: float
    spiral: float  # a smaller cochlea has no basal turn to go by
    modiolus: float  # the fraction of bone within 1 mm of the modiolus's centre


@dataclass(frozen=True)
class Segmentation:
    probabilities: dict[Structure, np.ndarray]  # on the labels' grid, for each structure that the segmenter knows
    labels: Volume  # the likeliest structure, without specks

    @classmethod
    def of(cls, outputs: Mapping[str, np.ndarray], affine: np.ndarray, least: LeastSizes) -> "Segmentation":
        """From a segmenter's probabilities by name. An output that is not in the table of structures is background."""
        known = {structure.id: structure for structure in Structure}
        values = np.array([known.get(name, Structure.NONE) for name in outputs], dtype=np.uint8)
        labels = values[np.argmax(list(outputs.values()), axis=0)]
        voxel = abs(np.linalg.det(affine))
        for name in least.specks.keys() & known:
            pieces, _ = ndimage.label(labels == known[name])
            specks = np.bincount(pieces.ravel()) * voxel < least.specks[name]
            labels[specks[pieces] & (pieces > 0)] = Structure.NONE
        return cls({known[name]: each for name, each in outputs.items() if name in known}, Volume(labels, affine))

    @classmethod
    def of_labels(cls, labels: Volume) -> "Segmentation":
        return cls({structure: (labels.voxels == structure).view(np.uint8) for structure in Structure}, labels)

    def images(self) -> dict[str, sitk.Image]:
        """The label maps of a result, by name, with the fields from which 3D Slicer makes segments."""
        images = {}
        for name in dict.fromkeys(structure.image for structure in self.probabilities if structure.image):
            structures = [each for each in self.probabilities if each.image == name]
            image = self._finer(structures).right_handed().to_image()
            extent = " ".join(f"0 {size - 1}" for size in image.GetSize())
            for index, each in enumerate(structures):
                colour = " ".join(map(str, each.colour))
                fields = {"ID": each.id, "Name": each.title, "Color": colour, "LabelValue": int(each)}
                for key, value in (fields | {"Layer": 0, "Extent": extent}).items():
                    image.SetMetaData(f"Segment{index}_{key}", str(value))
            images[name] = image
        return images

    def _finer(self, structures: list[Structure]) -> Volume:
        """Their labels around them, on voxels of half the size. The probabilities place a wall within a voxel."""
        labels = replace(self.labels, voxels=self.labels.voxels * np.isin(self.labels.voxels, structures))
        if not labels.voxels.any():
            return labels
        around = np.concatenate([self.points(each) for each in structures]), 2 * labels.spacing.max()
        filled = replace(labels, voxels=np.sum([self.probabilities[each] for each in structures], axis=0)).crop(*around)
        coarse = labels.crop(*around).voxels
        nearby = np.where(coarse, coarse, ndimage.maximum_filter(coarse, 3))
        grid = filled.affine @ affine_of(np.eye(3) / 2, -0.25)
        inside = filled.resample(grid, tuple(2 * filled.size[::-1]), outside=0).voxels > 0.5
        return Volume(nearby.repeat(2, 0).repeat(2, 1).repeat(2, 2) * inside, grid)

    def inside(self, scan: Volume) -> "Segmentation":
        """Without the labels that lie outside the scan."""
        in_field = scan.contains(self.labels.positions())
        return replace(self, labels=replace(self.labels, voxels=self.labels.voxels * in_field))

    def cut_off(self, scan: Volume) -> list[Structure]:
        """The structures that reach a crop's edge, and the two long canals, which are misread when they are cut."""
        margin = float(self.labels.spacing.max())
        reaching = [each for each in Structure if each and not scan.contains(self.points(each), margin).all()]
        return [*reaching, Structure.AUDITORY_CANAL, Structure.AQUEDUCT]

    def seen_from(self, frame: np.ndarray) -> "Segmentation":
        """The same segmentation in the frame's coordinates."""
        return Segmentation(self.probabilities, Volume(self.labels.voxels, np.linalg.inv(frame) @ self.labels.affine))

    def points(self, structure: Structure) -> np.ndarray:
        """The centres of its voxels."""
        return transform(self.labels.affine, np.argwhere(self.labels.voxels == structure)[:, ::-1])

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.labels.affine)))

    def volume(self, structure: Structure) -> float:
        return float((self.labels.voxels == structure).sum()) * self.voxel_volume

    def filled(self, structures: Structures, points: np.ndarray) -> np.ndarray:
        """The structures' summed probability at each point (..., 3)."""
        return np.sum([self.labels.sample(points, self.probabilities[structure]) for structure in structures], axis=0)

    def slab(self, structures: Structures, points: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Like `filled`, but the most within the vector `depth` on either side of each point."""
        steps = np.linspace(-1, 1, 2 * round(np.linalg.norm(depth) / 0.25) + 1)
        return self.filled(structures, points[..., None, :] + steps[:, None] * depth).max(axis=-1)

    def span(
        self, structures: Structures, through: np.ndarray, direction: np.ndarray, reach: float, depth: np.ndarray
    ) -> np.ndarray | None:
        """The outermost two points at which a line meets the structures; None if it misses them.

        Args:
            structures: Count as one.
            through: A point of the line.
            direction: Of the line.
            reach: How far to look on either side, in mm.
            depth: A vector that widens the line to a slab, on both sides.
        """
        line = _line(through, direction, reach)
        inside = line[self.slab(structures, line, depth) > 0.5]
        return inside[[0, -1]] if len(inside) > 1 else None

    def width(self, structures: Structures, through: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
        """The two walls around a point. Probabilities are summed, so a space thinner than a voxel has a width."""
        line = _line(through, direction, reach)
        profile = self.filled(structures, line)
        own = profile * middle_run(profile > 0.1)
        middle = own @ line / own.sum() if own.any() else through
        return middle + np.outer((-0.5, 0.5), unit(direction)) * own.sum() * CALIPER_STEP


def middle_run(mask: np.ndarray) -> np.ndarray:
    """Of a mask along a line, only the unbroken stretch through its middle."""
    runs, _ = ndimage.label(mask)
    return mask & (runs == runs[len(runs) // 2])


def _line(through: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
    steps = round(reach / CALIPER_STEP)
    return through + np.outer(np.arange(-steps, steps + 1) * CALIPER_STEP, unit(direction))
