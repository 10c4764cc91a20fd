"""An ear's scored landmarks in 3D, coloured by their share of the score."""

from collections.abc import Mapping

import numpy as np
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

from innerear.catalogue.landmarks import Side
from innerear.records.result import Ear
from InnerEarLib import parts, results
from InnerEarLib.coordinates import flip

from .surfaces import add_model, colour_points

PALE, STRONG = (245, 245, 245), (140, 0, 190)  # unlike the heatmap's colours
STRONGEST_AT = 0.2  # the share of the score that gets the strongest colour
MIN_NAMED_SHARE = 0.05
RADIUS = 0.45  # mm
CAPTION_HEIGHT = 11.0  # mm above the cochlea


def top_contributors(ear: Ear) -> list[str]:
    """The few landmarks that make most of the score."""
    return [name for name, share in list(ear.shares.items())[:3] if share >= MIN_NAMED_SHARE]


def colour(ear: Ear, name: str) -> tuple[int, ...]:
    """Paler for a low score, since a large share of a normal score means little."""
    weight = min(1.0, (ear.score or 0) / (ear.threshold or 1)) ** 2
    strength = min(1.0, weight * ear.shares[name] / STRONGEST_AT)
    return tuple(round(pale + (strong - pale) * strength) for pale, strong in zip(PALE, STRONG, strict=True))


def draw(scan: parts.Scan, side: Side, ear: Ear) -> list[parts.Node]:
    """A point list has one colour for all its points, so the colours are on a model."""
    makers = {"caption": _add_caption} if "small" in ear.boxes else {}
    if any(map(ear.landmarks.get, ear.shares)):
        makers["shares"] = _add_spheres
    if "score" in ear.decided_by:
        makers["numbers"] = _add_numbers
    return [parts.find(scan, results.key(side, name)) or make(scan, side, ear) for name, make in makers.items()]


def _add_spheres(scan: parts.Scan, side: Side, ear: Ear) -> parts.Node:
    found = {name: point for name in ear.shares if (point := ear.landmarks.get(name))}
    centres, cloud = vtk.vtkPoints(), vtk.vtkPolyData()
    centres.SetData(numpy_support.numpy_to_vtk(flip(list(found.values())), deep=True))
    cloud.SetPoints(centres)

    sphere, spheres = vtk.vtkSphereSource(), vtk.vtkGlyph3D()
    sphere.SetRadius(RADIUS)
    sphere.SetThetaResolution(20)
    sphere.SetPhiResolution(20)
    spheres.SetSourceConnection(sphere.GetOutputPort())
    spheres.SetInputData(cloud)
    spheres.Update()

    node = add_model(scan, results.key(side, "shares"), f"{side} ear landmarks by share", spheres.GetOutput())
    each = sphere.GetOutput().GetNumberOfPoints()
    colour_points(node, np.repeat([colour(ear, name) for name in found], each, axis=0), "share")
    return node


def _add_caption(scan: parts.Scan, side: Side, ear: Ear) -> parts.Node:
    box = ear.boxes["small"]
    above = np.reshape(box.orientation, (3, 3))[:, 2] * CAPTION_HEIGHT + box.centre
    return _add_labels(scan, side, "caption", {f"{side.upper()} EAR": above})


def _add_numbers(scan: parts.Scan, side: Side, ear: Ear) -> parts.Node:
    """Numbers the top contributors in 3D. On a slice, an absent structure's number would mislabel what lies there."""
    points = [ear.landmarks.get(name) for name in top_contributors(ear)]
    node = _add_labels(scan, side, "numbers", {str(rank): point for rank, point in enumerate(points, 1) if point})
    node.SetAttribute(parts.ONLY_3D, "yes")
    return node


def _add_labels(scan: parts.Scan, side: Side, name: str, places: Mapping[str, ArrayLike]) -> parts.Node:
    node = parts.add(scan, results.key(side, name), "vtkMRMLMarkupsFiducialNode", f"{side} ear {name}")
    node.CreateDefaultDisplayNodes()
    for text, place in places.items():
        node.AddControlPoint(flip(place).tolist(), f"  {text}")
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.SetSelectedColor(1, 1, 1)
    display.SetGlyphScale(0.1)
    display.SetTextScale(3.5)
    display.SetOccludedVisibility(True)
    display.SetOccludedOpacity(1)
    return node
