"""An ear's labyrinth as a surface, with the heatmap on it."""

import numpy as np
import vtk
from scipy import ndimage
from vtk.util import numpy_support

from innerear.catalogue.landmarks import Side
from innerear.export.pictures import surface_colours
from InnerEarLib import parts, results
from InnerEarLib.coordinates import flip, local_volume

from . import heatmap
from .surfaces import add_model, colour_points, contour

SMOOTHING = 0.21  # mm
LEVEL = 0.4  # the surface's level in the smoothed mask; at 0.5, thin canals would break


def draw(scan: parts.Scan, side: Side, threshold: float, opacity: float) -> parts.Node:
    labels = local_volume(parts.find(scan, results.key(side, "labyrinth.seg")))
    heat = parts.find(scan, results.key(side, "heatmap"))
    key = results.key(side, "labyrinth")
    if not (model := parts.find(scan, key)):
        solid = ndimage.gaussian_filter((labels.voxels > 0).astype(np.float32), SMOOTHING / labels.spacing[::-1])
        model = add_model(scan, key, f"{side} ear labyrinth", contour(solid, labels.affine, LEVEL))
        model.GetDisplayNode().SetOpacity(0.8)  # the landmarks inside must show through
    surface: vtk.vtkPolyData = model.GetPolyData()
    if surface and surface.GetNumberOfPoints():
        points = flip(numpy_support.vtk_to_numpy(surface.GetPoints().GetData()))
        own = surface_colours(labels, points)
        errors = local_volume(heat).sample(points) if heat else np.zeros(len(points))
        tint = np.sqrt(opacity) * np.interp(errors, (0.8 * threshold, threshold), (0, 1))[:, None]
        colour_points(model, own + (heatmap.colours_of(errors) - own) * tint, "heat")
    return model
