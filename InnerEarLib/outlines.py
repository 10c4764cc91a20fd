"""An ear's outlines as segmentation nodes, which a person can correct in the Segment Editor."""

import numpy as np
import slicer
from vtk.util import numpy_support

from innerear.catalogue.landmarks import SIDES, Side
from innerear.catalogue.structures import BY_ID, Structure
from innerear.core.errors import InputError
from innerear.core.geometry import affine_of
from innerear.records.corrections import OUTLINES
from innerear.scan.volume import Volume

from . import edits, parts
from .coordinates import FLIP, local_volume, ras_matrix

ROOM = 16  # voxels around the outlines, in which a person can paint


def key(side: str, name: str) -> str:
    return f"{parts.RESULT}{side}/{name} segments"


def label_map(scan: parts.Scan, side: Side, name: str) -> Volume | None:
    """The corrected one if there is one. `name` is one of OUTLINES."""
    node = edits.corrected_outline(scan, side, name) or parts.find(scan, f"{parts.RESULT}{side}/{name}.seg")
    return local_volume(node) if node else None


def segmentation(scan: parts.Scan, side: Side, name: str) -> parts.Node | None:
    """Adds it if need be. It has a segment for each structure, so that a missed one can be drawn."""
    if (node := parts.find(scan, key(side, name))) or not (labels := label_map(scan, side, name)):
        return node
    grid, image = _with_room(labels), slicer.vtkOrientedImageData()
    image.SetDimensions(*grid.size.tolist())
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(grid.voxels.ravel(), deep=True))
    image.SetImageToWorldMatrix(ras_matrix(grid.affine))
    node = parts.add(scan, key(side, name), "vtkMRMLSegmentationNode", f"{side} ear {name} outlines")
    converter = slicer.vtkSegmentationConverter
    node.GetSegmentation().SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(image)
    )
    for structure in (each for each in Structure if each.image == f"{name}.seg"):
        segment = slicer.vtkSegment()
        segment.SetName(structure.title)
        segment.SetColor(*structure.colour)
        segment.SetLabelValue(int(structure))
        segment.AddRepresentation(converter.GetSegmentationBinaryLabelmapRepresentationName(), image)
        node.GetSegmentation().AddSegment(segment, structure.id)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(False)  # the CT inside an outline is what a reader checks
    return node


def adopt_edits(scan: parts.Scan) -> bool:
    """Makes corrections of what a person has changed in the segmentation nodes. Returns whether there was any."""
    changed = False
    for side, name in ((side, name) for side in SIDES for name in OUTLINES):
        if (node := parts.find(scan, key(side, name))) and (labels := label_map(scan, side, name)):
            before = _with_room(labels)
            if not np.array_equal((after := _labels_in(node, before)).voxels, before.voxels):
                edits.correct_outline(scan, side, name, after)
                changed = True
    return changed


def reset(scan: parts.Scan, side: Side) -> None:
    """Returns to the automatic outlines."""
    for name in OUTLINES:
        for node in filter(None, [edits.corrected_outline(scan, side, name), parts.find(scan, key(side, name))]):
            parts.remove(node)


def _with_room(labels: Volume) -> Volume:
    return Volume(np.pad(labels.voxels, ROOM), labels.affine @ affine_of(np.eye(3), -ROOM))


def _labels_in(node: parts.Node, grid: Volume) -> Volume:
    labels, segments = Volume(np.zeros_like(grid.voxels), grid.affine), node.GetSegmentation()
    layers: dict[object, np.ndarray] = {}  # segments that do not overlap share one image
    for segment_id in segments.GetSegmentIDs():
        segment = segments.GetSegment(segment_id)
        if segment_id not in BY_ID:
            raise InputError(
                f"InnerEar does not know the segment {segment.GetName()!r}. Move it to another segmentation."
            )
        image = node.GetBinaryLabelmapInternalRepresentation(segment_id)
        if image and not image.IsEmpty():
            if image not in layers:
                layers[image] = _volume_of(image).labels_on(grid).voxels
            labels.voxels[layers[image] == segment.GetLabelValue()] = BY_ID[segment_id]
    return labels


def _volume_of(image: slicer.vtkOrientedImageData) -> Volume:
    image.GetImageToWorldMatrix(matrix := ras_matrix(np.eye(4)))
    affine = FLIP @ slicer.util.arrayFromVTKMatrix(matrix) @ affine_of(np.eye(3), image.GetExtent()[::2])
    return Volume(
        numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]), affine
    )
