"""The wide part of a lumen, without the ducts that leave it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..catalogue.structures import Structure
from ..core.geometry import transform
from .segmentation import Segmentation

WIDEST_DUCT = 2.2  # mm; a semicircular canal is narrower, also at its ampulla


@dataclass(frozen=True)
class Chamber:
    """As the balls that fit into it."""

    centres: np.ndarray
    radii: np.ndarray

    @classmethod
    def of(cls, segmentation: Segmentation, structure: Structure) -> "Chamber":
        """The structure must not be empty. If it is all narrow, its widest place stands for the chamber."""
        labels = segmentation.labels
        lumen = replace(labels, voxels=labels.voxels == structure).crop(segmentation.points(structure), 1)
        radii = ndimage.distance_transform_edt(lumen.voxels, lumen.spacing[::-1]) - lumen.spacing.min() / 4
        wide = radii >= min(WIDEST_DUCT / 2, radii.max())
        pieces = ndimage.label(wide, np.ones((3, 3, 3)))[0]
        wide = pieces == pieces.flat[radii.argmax()]
        return cls(transform(lumen.affine, np.argwhere(wide)[:, ::-1]), radii[wide])

    @property
    def width(self) -> float:
        return 2 * float(self.radii.max())

    @property
    def length(self) -> float:
        offsets = self.centres - self.centres.mean(axis=0)
        longest = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
        return self.reach(longest) + self.reach(-longest)

    def reach(self, direction: np.ndarray) -> float:
        """Its farthest coordinate along the direction."""
        return float((self.centres @ direction + self.radii).max())
