"""Closed surfaces of outlined structures, for the report, 3D Slicer and STL files alike."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..catalogue.structures import BY_VALUE, Structure
from ..core.geometry import affine_of, transform
from ..scan.volume import Volume

SMOOTHING = 0.8  # voxels
MARGIN = 3  # voxels of background around a structure, so that its surface closes


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # in LPS
    faces: np.ndarray  # three vertices each, anticlockwise from outside


def meshes(labels: Volume, most_voxels: float = np.inf) -> dict[Structure, Mesh]:
    """One for each structure in the label map. One of more than `most_voxels` is meshed from coarser voxels."""
    found = {}
    for value, box in enumerate(ndimage.find_objects(labels.voxels, max(Structure)), 1):
        if box:
            corner = affine_of(np.eye(3), [axis.start for axis in box[::-1]])
            found[BY_VALUE[value]] = _mesh(Volume(labels.voxels[box] == value, labels.affine @ corner), most_voxels)
    return found


def _mesh(mask: Volume, most_voxels: float) -> Mesh:
    factor = max(1, round((np.count_nonzero(mask.voxels) / most_voxels) ** (1 / 3)))
    cover = np.pad(mask.voxels, [(0, -side % factor) for side in mask.voxels.shape]).view(np.uint8)
    for _ in range(3):  # sums blocks along the first axis, then turns to the next
        cover = np.moveaxis(cover.reshape(-1, factor, *cover.shape[1:]).sum(axis=1, dtype=np.float32), 0, -1)
    smooth = ndimage.gaussian_filter(np.pad(cover, MARGIN), SMOOTHING / factor**0.5, truncate=2.5, mode="constant")
    # Smoothing would shrink a thin canal, so the level is the one that keeps the volume.
    values, count = smooth[smooth > 0], max(1, round(cover.sum() / factor**3))
    level = 0.999 * np.partition(values, -count)[-count]
    indices, faces = _contour(smooth, level)
    vertices = transform(mask.affine, (indices - MARGIN) * factor + (factor - 1) / 2)
    is_outward = np.linalg.det(vertices[faces] - vertices[0]).sum() > 0
    return Mesh(vertices, faces if is_outward else faces[:, ::-1])


def _contour(values: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    # Imported here, since a command that draws nothing should not wait for VTK.
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    image, edges = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(*values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel(), deep=True))
    edges.SetInputData(image)
    edges.SetValue(0, level)
    edges.ComputeNormalsOff()
    edges.Update()
    surface = edges.GetOutput()
    faces = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return vtk_to_numpy(surface.GetPoints().GetData()).astype(float), faces.copy()
