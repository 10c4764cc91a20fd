"""Outlines in one block of an ear, and the calipers that read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from ..catalogue.structures import BY_ID, Structure, Structures
from ..core.geometry import affine_of, transform, unit
from ..records.anatomy import LeastSizes
from ..scan.volume import Volume

CALIPER_STEP = 0.05  # mm


@dataclass(frozen=True)
class Segmentation:
    probabilities: dict[Structure, np.ndarray]  # on the labels' grid, for each structure that the segmenter knows
    labels: Volume  # the likeliest structure, without specks
    _points: dict[Structure, np.ndarray] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, outputs: Mapping[str, np.ndarray], affine: np.ndarray, least: LeastSizes) -> "Segmentation":
        """From a segmenter's probabilities by name. An output that is not in the table of structures is background."""
        best = np.zeros(next(iter(outputs.values())).shape, np.float32)
        labels = np.zeros(best.shape, np.uint8)
        for name, probability in outputs.items():
            labels[probability > best] = BY_ID.get(name, Structure.NONE)
            best = np.maximum(best, probability)
        voxel, boxes = abs(np.linalg.det(affine)), ndimage.find_objects(labels, max(Structure))
        for name in least.specks.keys() & BY_ID:
            if box := boxes[BY_ID[name] - 1]:
                pieces, _ = ndimage.label(labels[box] == BY_ID[name])
                specks = np.bincount(pieces.ravel()) * voxel < least.specks[name]
                labels[box][specks[pieces] & (pieces > 0)] = Structure.NONE
        return cls({BY_ID[name]: each for name, each in outputs.items() if name in BY_ID}, Volume(labels, affine))

    @classmethod
    def of_labels(cls, labels: Volume, structures: Iterable[Structure]) -> "Segmentation":
        """From a label map that knows of these structures."""
        return cls({each: (labels.voxels == each).view(np.uint8) for each in (Structure.NONE, *structures)}, labels)

    def inside(self, scan: Volume) -> "Segmentation":
        """Without the labels that lie outside the scan."""
        if scan.contains(self.labels.corners()).all():
            return self
        voxels, outlined = self.labels.voxels.copy(), self.labels.voxels > 0
        voxels[outlined] *= scan.contains(transform(self.labels.affine, np.argwhere(outlined)[:, ::-1]))
        return replace(self, labels=replace(self.labels, voxels=voxels))

    def cut_off(self, scan: Volume) -> list[Structure]:
        """The structures that reach a crop's edge, and the two long canals, which are misread when they are cut."""
        margin = float(self.labels.spacing.max())
        reaching = [each for each in self.probabilities if each and not scan.contains(self.points(each), margin).all()]
        return [*reaching, Structure.AUDITORY_CANAL, Structure.AQUEDUCT]

    def seen_from(self, frame: np.ndarray) -> "Segmentation":
        """The same segmentation in the frame's coordinates."""
        return Segmentation(self.probabilities, Volume(self.labels.voxels, np.linalg.inv(frame) @ self.labels.affine))

    def points(self, structure: Structure) -> np.ndarray:
        """The centres of its voxels."""
        if structure not in self._points:
            indices = np.unravel_index(np.flatnonzero(self.labels.voxels == int(structure)), self.labels.voxels.shape)
            self._points[structure] = transform(self.labels.affine, np.column_stack(indices[::-1]))
        return self._points[structure]

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.labels.affine)))

    def volume(self, structure: Structure) -> float:
        return len(self.points(structure)) * self.voxel_volume

    def lead(self, structure: Structure) -> Volume:
        """Around the structure, how much likelier it is than any other. Its wall lies where this is 0."""
        around = self.points(structure), 1.5 * self.labels.spacing.max()
        near = {s: replace(self.labels, voxels=p).crop(*around).voxels for s, p in self.probabilities.items()}
        lead = near.pop(structure).astype(np.float32) - np.max(list(near.values()), axis=0)
        labels = self.labels.crop(*around)
        return replace(labels, voxels=np.where(labels.voxels == structure, lead, -np.abs(lead)))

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
        if Structure.NERVE_CANAL in structures:  # the modiolus's base bulges into it, and is no wall
            canal = self.filled((Structure.NERVE_CANAL,), line)
            between = np.minimum(np.maximum.accumulate(canal), np.maximum.accumulate(canal[::-1])[::-1])
            profile = np.maximum(profile, between)
        own = profile * middle_run(profile > 0.1)
        middle = own @ line / own.sum() if own.any() else through
        return middle + np.outer((-0.5, 0.5), unit(direction)) * own.sum() * CALIPER_STEP


def outline_of(segmentations: Iterable[Segmentation], structure: Structure) -> Segmentation | None:
    """The first that knows the structure."""
    return next((each for each in segmentations if structure in each.probabilities), None)


def label_map(segmentations: Sequence[Segmentation], structures: Structures, spacing: float) -> Volume:
    """The structures on one grid that just holds them. Where two overlap, the earlier stays."""
    axes = segmentations[0].labels.affine @ affine_of(np.diag(spacing / segmentations[0].labels.spacing))
    leads = {s: own.lead(s) for s in structures if (own := outline_of(segmentations, s)) and own.volume(s)}
    corners = [lead.corners() for lead in leads.values()] or [segmentations[0].labels.corners()[:1]]
    indices = transform(np.linalg.inv(axes), np.concatenate(corners))
    size = np.ptp(indices, axis=0).astype(int) + 2
    labels = Volume(np.zeros(size[::-1], np.uint8), axes @ affine_of(np.eye(3), indices.min(axis=0) - 0.5))
    for structure, lead in reversed(leads.items()):
        part = labels.crop(lead.corners(), 0)
        part.voxels[lead.resample(part.affine, part.voxels.shape, outside=-1).voxels > 0] = structure
    return labels


def middle_run(mask: np.ndarray) -> np.ndarray:
    """Of a mask along a line, only the unbroken stretch through its middle."""
    runs, _ = ndimage.label(mask)
    return mask & (runs == runs[len(runs) // 2])


def _line(through: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
    steps = round(reach / CALIPER_STEP)
    return through + np.outer(np.arange(-steps, steps + 1) * CALIPER_STEP, unit(direction))
