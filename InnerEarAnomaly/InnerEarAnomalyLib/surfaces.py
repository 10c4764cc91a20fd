"""Models that only the 3D view shows."""

from collections.abc import Mapping

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

from innerear.anatomy.meshes import Mesh
from innerear.catalogue.structures import Structure
from InnerEarLib import parts
from InnerEarLib.coordinates import flip, ras_matrix

LABELS = "structure"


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


def surface_of(meshes: Mapping[Structure, Mesh]) -> vtk.vtkPolyData:
    """One surface, whose points carry their structure's label."""
    whole = vtk.vtkAppendPolyData()
    whole.AddInputData(vtk.vtkPolyData())
    for structure, mesh in meshes.items():
        part, points, faces = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkCellArray()
        points.SetData(numpy_support.numpy_to_vtk(flip(mesh.vertices), deep=True))
        faces.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(mesh.faces.ravel().astype(np.int64), deep=True))
        part.SetPoints(points)
        part.SetPolys(faces)
        labels = numpy_support.numpy_to_vtk(np.full(len(mesh.vertices), structure, np.uint8), deep=True)
        labels.SetName(LABELS)
        part.GetPointData().AddArray(labels)
        whole.AddInputData(part)
    normals = vtk.vtkTriangleMeshPointNormals()
    normals.SetInputConnection(whole.GetOutputPort())
    normals.Update()
    return normals.GetOutput()


def points_of(model: parts.Node) -> tuple[np.ndarray, np.ndarray]:
    """Of a model from `surface_of`: its points in RAS, and their structures' colours from 0 to 255."""
    colours = 255 * np.array([each.colour for each in Structure])
    return slicer.util.arrayFromModelPoints(model), colours[slicer.util.arrayFromModelPointData(model, LABELS)]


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
