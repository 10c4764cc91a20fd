"""A scan in memory: voxels, and one affine that places them in the patient."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..core.geometry import affine_of, transform, unit

AIR = -1000


@dataclass(frozen=True)
class Slices:
    """The slices as they were acquired, which resampling would hide."""

    normal: np.ndarray
    positions: np.ndarray  # mm along the normal, ascending
    thicknesses: np.ndarray  # 0 where the header does not say

    def coarsest_near(self, point: np.ndarray, reach: float) -> float:
        """The thickest slice or widest gap within `reach` of the point."""
        height = point @ self.normal
        near = (self.positions[1:] >= height - reach) & (self.positions[:-1] <= height + reach)
        coarseness = np.max([np.diff(self.positions), self.thicknesses[1:], self.thicknesses[:-1]], axis=0)
        return float(coarseness[near].max(initial=0))


@dataclass(frozen=True)
class Volume:
    voxels: np.ndarray  # indexed [k, j, i]
    affine: np.ndarray  # (i, j, k) to LPS mm; sheared under a gantry tilt
    slices: Slices | None = None  # None unless the source tells more than the affine does
    series: int | None = None  # the DICOM series number
    kernel: str | None = None  # its reconstruction kernel

    @classmethod
    def from_image(cls, image: sitk.Image) -> "Volume":
        linear = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        return cls(sitk.GetArrayFromImage(image), affine_of(linear, image.GetOrigin()))

    def to_image(self) -> sitk.Image:
        image = sitk.GetImageFromArray(self.voxels)
        image.SetSpacing(self.spacing.tolist())
        image.SetDirection((self.affine[:3, :3] / self.spacing).ravel().tolist())
        image.SetOrigin(self.affine[:3, 3].tolist())
        return image

    @property
    def size(self) -> np.ndarray:
        """Voxels along i, j and k."""
        return np.array(self.voxels.shape[::-1])

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def _plane_gaps(self) -> np.ndarray:
        """The distance between neighbouring voxel planes, which shear makes less than the spacing."""
        linear = self.affine[:3, :3]
        return np.abs((unit(np.linalg.inv(linear)) * linear.T).sum(axis=1))

    def to_index(self, points: np.ndarray) -> np.ndarray:
        return transform(np.linalg.inv(self.affine), points)

    def positions(self) -> np.ndarray:
        """Each voxel's centre, indexed like the voxels."""
        return transform(self.affine, np.moveaxis(np.indices(self.voxels.shape)[::-1], 0, -1))

    def corners(self) -> np.ndarray:
        return transform(self.affine, np.array(list(product((0, 1), repeat=3))) * (self.size - 1))

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Whether each point is at least `margin` mm inside the field."""
        index = self.to_index(points)
        depth = np.minimum(index + 0.5, self.size - 0.5 - index) * self._plane_gaps
        return np.asarray((depth >= margin).all(axis=-1))

    def only_inside(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """The points, with NaN for those that the field does not contain."""
        return np.where(self.contains(points, margin)[..., None], points, np.nan)

    def sample(self, points: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Interpolates the voxels, or other values on their grid, at points (..., 3). Beyond the field it gives 0."""
        index = np.moveaxis(self.to_index(points)[..., ::-1], -1, 0)
        return ndimage.map_coordinates(self.voxels if values is None else values, index, float, order=1)

    def right_handed(self) -> "Volume":
        """The same voxels, with the slices reversed if the axes are left-handed, as Slicer does on reading."""
        if np.linalg.det(self.affine) > 0:
            return self
        reverse = affine_of(np.diag([1, 1, -1]), (0, 0, len(self.voxels) - 1))
        return replace(self, voxels=self.voxels[::-1], affine=self.affine @ reverse)

    def resolution_near(self, point: np.ndarray, reach: float) -> float:
        """The coarsest sampling, in mm and along any axis, within `reach` of the point."""
        acquired = self.slices.coarsest_near(point, reach) if self.slices else 0.0
        return float(max(acquired, self._plane_gaps.max()))

    def crop(self, points: np.ndarray, margin: float) -> "Volume":
        """A view of the voxels around the points; never empty."""
        index, reach = self.to_index(points).reshape(-1, 3), margin / self._plane_gaps
        low = np.floor(index.min(axis=0) - reach).astype(int).clip(0, self.size - 1)
        high = (np.ceil(index.max(axis=0) + reach).astype(int) + 1).clip(low + 1, self.size)
        voxels = self.voxels[low[2] : high[2], low[1] : high[1], low[0] : high[0]]
        return replace(self, voxels=voxels, affine=self.affine @ affine_of(np.eye(3), low))

    def thinned(self, spacing: float) -> "Volume":
        """A view of every nth voxel, about `spacing` mm apart or as the scan has them."""
        strides = np.round(spacing / self.spacing).astype(int).clip(1)
        return Volume(self.voxels[:: strides[2], :: strides[1], :: strides[0]], self.affine @ np.diag([*strides, 1]))

    def resample(self, affine: np.ndarray, shape: tuple[int, ...], outside: float = AIR) -> "Volume":
        """Linear interpolation onto another grid, as float32.

        Args:
            affine: Of the new grid.
            shape: Of the new voxels: z, y, x.
            outside: The value beyond this volume's field.
        """
        near = self.crop(Volume(np.broadcast_to(0, shape), affine).corners(), margin=0)
        padded = np.pad(near.voxels.astype(np.float32), 1, constant_values=outside)
        to_padded = affine_of(np.eye(3), 1) @ np.linalg.inv(near.affine) @ affine
        return Volume(_resampled(padded, to_padded, shape, sitk.sitkLinear, outside), affine)

    def labels_on(self, grid: "Volume") -> "Volume":
        """This label map on another's grid, by the nearest voxel; 0 beyond its field."""
        mapping = np.linalg.inv(self.affine) @ grid.affine
        return Volume(_resampled(self.voxels, mapping, grid.voxels.shape, sitk.sitkNearestNeighbor, 0), grid.affine)


def _resampled(
    voxels: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], interpolator: int, outside: float
) -> np.ndarray:
    mapping = sitk.AffineTransform(to_source[:3, :3].ravel().tolist(), to_source[:3, 3].tolist())
    size = [int(side) for side in shape[::-1]]
    image = sitk.Resample(sitk.GetImageFromArray(voxels), size, mapping, interpolator, defaultPixelValue=outside)
    return sitk.GetArrayFromImage(image)
