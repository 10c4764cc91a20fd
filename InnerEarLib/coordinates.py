"""Where a volume node lies. Slicer's world is RAS and the engine's is LPS; only this file converts."""

import zlib
from dataclasses import dataclass
from itertools import product

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

from innerear.core.errors import InputError
from innerear.core.geometry import affine_of, transform
from innerear.scan.volume import Volume

from .parts import Scan

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # between LPS and RAS, either way
POSITION_TOLERANCE = 0.01  # mm; saving a scene rounds positions


def flip(points: ArrayLike) -> np.ndarray:
    """From LPS to RAS, or back."""
    return transform(FLIP, points)


def ras_matrix(affine: np.ndarray) -> vtk.vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(FLIP @ affine)


def local_volume(node: Scan) -> Volume:
    """A view of the node's voxels, placed as if it had no parent transform."""
    image = node.GetImageData()
    if image is None or not image.GetNumberOfPoints() or image.GetNumberOfScalarComponents() != 1:
        raise InputError(f"{node.GetName()} holds no grey-value image. Choose a CT.")
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    affine = FLIP @ slicer.util.arrayFromVTKMatrix(matrix) @ affine_of(np.eye(3), image.GetExtent()[::2])
    return Volume(slicer.util.arrayFromVolume(node), affine).right_handed()


def fill(node: Scan, volume: Volume) -> Scan:
    """Gives the node the volume's voxels and geometry."""
    volume = volume.right_handed()
    node.SetIJKToRASMatrix(ras_matrix(volume.affine))
    slicer.util.updateVolumeFromArray(node, volume.voxels)
    node.CreateDefaultDisplayNodes()
    return node


def is_warped(node: Scan) -> bool:
    """Whether the node is under a non-linear transform."""
    parent = node.GetParentTransformNode()
    return bool(parent and not parent.IsTransformToWorldLinear())


def to_world(node: Scan, indices: ArrayLike) -> np.ndarray:
    """From voxel indices to LPS, through any parent transform."""
    return _between(node.GetParentTransformNode(), None, transform(local_volume(node).affine, indices))


def to_index(node: Scan, points: ArrayLike) -> np.ndarray:
    """From LPS to voxel indices, through any parent transform."""
    return local_volume(node).to_index(_between(None, node.GetParentTransformNode(), np.asarray(points, dtype=float)))


def _between(
    source: slicer.vtkMRMLTransformNode | None, target: slicer.vtkMRMLTransformNode | None, points: np.ndarray
) -> np.ndarray:
    mapping = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, mapping)
    before, after = vtk.vtkPoints(), vtk.vtkPoints()
    before.SetData(numpy_support.numpy_to_vtk(flip(points.reshape(-1, 3)), deep=True))
    after.SetDataTypeToDouble()
    mapping.TransformPoints(before, after)
    return flip(numpy_support.vtk_to_numpy(after.GetData())).reshape(points.shape)


def lattice(node: Scan, count: int) -> np.ndarray:
    """Indices spread evenly over the volume, `count` along each axis."""
    return np.array(list(product(np.linspace(0, 1, count), repeat=3))) * (local_volume(node).size - 1)


def world_volume(node: Scan) -> Volume:
    """The node's voxels, placed by its parent transform. A non-linear one is replaced by the closest affine."""
    indices = lattice(node, 5)
    fitted = np.linalg.lstsq(np.column_stack([indices, np.ones(len(indices))]), to_world(node, indices), rcond=None)[0]
    return Volume(local_volume(node).voxels, affine_of(fitted[:3].T, fitted[3]).round(9))


@dataclass(frozen=True)
class Fingerprint:
    """Tells whether a node still holds the same scan in the same place."""

    voxels: str  # the shape, and a checksum of a sample of the voxels
    places: list[list[float]]  # the LPS positions of a lattice of voxels
    warped: bool

    @classmethod
    def of(cls, node: Scan) -> "Fingerprint":
        voxels = local_volume(node).voxels
        sample = voxels[tuple(slice(None, None, 1 + length // 48) for length in voxels.shape)]
        checksum = zlib.crc32(sample.astype(np.float32).tobytes())
        return cls(
            f"{voxels.shape} {checksum:08x}", to_world(node, lattice(node, 4)).round(4).tolist(), is_warped(node)
        )

    def matches(self, other: "Fingerprint") -> bool:
        return self.voxels == other.voxels and np.allclose(self.places, other.places, rtol=0, atol=POSITION_TOLERANCE)
