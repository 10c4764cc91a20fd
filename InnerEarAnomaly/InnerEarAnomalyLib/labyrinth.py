"""An ear's outlines as surfaces. The labyrinth's has the heatmap on it."""

import numpy as np

from innerear.anatomy.meshes import meshes
from innerear.catalogue.landmarks import Side
from innerear.catalogue.structures import MIDDLE_EAR
from InnerEarLib import edits, outlines, parts, results
from InnerEarLib.coordinates import flip, local_volume

from . import heatmap
from .surfaces import add_model, colour_points, points_of, surface_of

MESH_VOXELS = 30_000
MADE_FROM = "InnerEar.MadeFrom"  # on a model: the digest of the corrected outline that it shows, or "automatic"


def draw(scan: parts.Scan, side: Side, threshold: float, opacity: float) -> parts.Node:
    model = _model(scan, side, "labyrinth")
    model.GetDisplayNode().SetOpacity(0.8)  # the landmarks inside must show through
    if model.GetPolyData().GetNumberOfPoints():
        points, own = points_of(model)
        heat = parts.find(scan, results.key(side, "heatmap"))
        errors = local_volume(heat).sample(flip(points)) if heat else np.zeros(len(points))
        tint = np.sqrt(opacity) * np.interp(errors, (0.8 * threshold, threshold), (0, 1))[:, None]
        colour_points(model, own + (heatmap.colours_of(errors) - own) * tint, "heat")
    return model


def draw_anatomy(scan: parts.Scan, side: Side, whole: bool) -> parts.Node:
    """The facial canal and ossicles; if `whole`, also the larger structures, which would hide the labyrinth."""
    model = _model(scan, side, "anatomy", whole)
    if model.GetPolyData().GetNumberOfPoints():
        colour_points(model, points_of(model)[1], "structures")
    return model


def _model(scan: parts.Scan, side: Side, name: str, whole: bool = True) -> parts.Node:
    key, version = results.key(side, name), f"{edits.outline_digests(scan, side).get(name, 'automatic')} {whole}"
    if not (model := parts.find(scan, key)) or model.GetAttribute(MADE_FROM) != version:
        labels = outlines.label_map(scan, side, name)
        assert labels
        shown = {each: mesh for each, mesh in meshes(labels, MESH_VOXELS).items() if whole or each in MIDDLE_EAR}
        model = add_model(scan, key, f"{side} ear {name}", surface_of(shown))
        model.SetAttribute(MADE_FROM, version)
    return model
