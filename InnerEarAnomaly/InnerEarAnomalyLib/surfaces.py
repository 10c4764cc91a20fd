"""Models that only the 3D view shows."""

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

from InnerEarLib import parts
from InnerEarLib.coordinates import ras_matrix


def contour(voxels: np.ndarray, affine: np.ndarray, level: float) -> vtk.vtkPolyData:
    image = vtk.vtkImageData()
    image.SetDimensions(voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(voxels.ravel(), deep=True))
    edges = vtk.vtkFlyingEdges3D()
    edges.SetInputData(image)
    edges.SetValue(0, level)
    edges.ComputeScalarsOff()
    placement, placed = vtk.vtkTransform(), vtk.vtkTransformPolyDataFilter()
    placement.SetMatrix(ras_matrix(affine))
    placed.SetInputConnection(edges.GetOutputPort())
    placed.SetTransform(placement)
    placed.Update()
    return placed.GetOutput()


def add_model(scan: parts.Scan, key: str, title: str, surface: vtk.vtkPolyData) -> parts.Node:
    """Adds a model part, or gives the existing one the new surface."""
    model = parts.find(scan, key) or parts.add(scan, key, "vtkMRMLModelNode", title)
    model.SetAttribute(parts.ONLY_3D, "yes")
    model.SetAndObservePolyData(surface)
    model.CreateDefaultDisplayNodes()
    return model


def colour_points(model: parts.Node, colours: ArrayLike, name: str) -> None:
    """Red, green and blue from 0 to 255, for each point."""
    array = numpy_support.numpy_to_vtk(np.array(colours).round().astype(np.uint8), deep=True)
    array.SetName(name)
    model.GetPolyData().GetPointData().AddArray(array)
    model.GetPolyData().Modified()
    display = model.GetDisplayNode()
    display.SetActiveScalar(name, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetScalarRangeFlag(slicer.vtkMRMLDisplayNode.UseDirectMapping)
    display.SetScalarVisibility(True)
    display.SetAmbient(0.25)
