"""An ear's heatmap: over the slices, and in 3D as the surface at its threshold."""

import numpy as np
import vtk

from innerear.catalogue.landmarks import Side
from InnerEarLib import parts, results
from InnerEarLib.coordinates import local_volume

from .surfaces import add_model, contour

# In multiples of the error that normal ears have at the same place.
DEFAULT_THRESHOLD, HOTTEST = 10.0, 40.0
COLOURS = ((0.0, (0.85, 0.0, 0.1)), (0.5, (1.0, 0.45, 0.0)), (1.0, (1.0, 1.0, 0.2)))
SURFACE_COLOUR = (1.0, 0.35, 0.1)


def draw(scan: parts.Scan, side: Side, volume: parts.Scan, threshold: float, opacity: float) -> parts.Node:
    """Colours the heatmap volume, and returns a model of its surface at the threshold."""
    overlay = volume.GetDisplayNode()
    overlay.SetAndObserveColorNodeID(_colours(scan).GetID())
    overlay.SetAutoWindowLevel(False)
    overlay.SetWindowLevelMinMax(0, HOTTEST)
    overlay.SetAutoThreshold(False)
    overlay.SetThreshold(threshold, vtk.VTK_FLOAT_MAX)
    overlay.SetApplyThreshold(True)

    heat = local_volume(volume)
    surface = contour(heat.voxels, heat.affine, threshold)
    model = add_model(scan, results.key(side, "surface"), f"{side} ear heatmap surface", surface)
    model.GetDisplayNode().SetColor(SURFACE_COLOUR)
    model.GetDisplayNode().SetOpacity(0.45 * opacity)  # the landmarks inside must show through
    return model


def _colours(scan: parts.Scan) -> parts.Node:
    key = parts.RESULT + "colours"
    if node := parts.find(scan, key):
        return node
    ramp = vtk.vtkColorTransferFunction()
    for place, colour in COLOURS:
        ramp.AddRGBPoint(255 * place, *colour)
    node = parts.add(scan, key, "vtkMRMLProceduralColorNode", "heatmap colours")
    node.SetHideFromEditors(False)  # Slicer's Save dialog leaves out hidden nodes
    node.SetAndObserveColorTransferFunction(ramp)
    return node


def colours_of(errors: np.ndarray) -> np.ndarray:
    """The heatmap's RGB colour for each value, from 0 to 255."""
    places, colours = [place for place, _ in COLOURS], [colour for _, colour in COLOURS]
    return 255 * np.column_stack([np.interp(errors / HOTTEST, places, channel) for channel in np.transpose(colours)])
