"""How sharp a scan really is at the labyrinth, whatever its header says."""

import numpy as np
from scipy import ndimage

from ..catalogue.structures import Structure
from ..scan.volume import Volume
from .segmentation import Segmentation


def wall_blur(segmentation: Segmentation, scan: Volume) -> float:
    """The deviation, in mm, of the Gaussian that would give the vestibule's wall its slope. Noise only lowers it."""
    if not len(points := segmentation.points(Structure.VESTIBULE)):
        return 0
    labels = segmentation.labels.crop(points, 1.5)
    greys = scan.resample(labels.affine, labels.voxels.shape).voxels.astype(np.float32)
    lumen = labels.voxels == Structure.VESTIBULE
    wall = ndimage.binary_dilation(lumen) & ~ndimage.binary_erosion(lumen)
    capsule = ndimage.binary_dilation(lumen, iterations=4) & ~lumen
    contrast = np.percentile(greys[capsule], 90) - np.percentile(greys[lumen], 10)
    slope = np.percentile(np.linalg.norm(np.gradient(greys, *labels.spacing[::-1]), axis=0)[wall], 75)
    return float(contrast / max(slope, 1) / np.sqrt(2 * np.pi))
