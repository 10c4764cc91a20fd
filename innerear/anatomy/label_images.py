"""Label maps as the `.seg.nrrd` images from which 3D Slicer makes segments."""

import re
from collections.abc import Iterable

import numpy as np
import SimpleITK as sitk

from ..catalogue.structures import BY_ID, Structure
from ..core.errors import InputError
from ..scan.volume import Volume

# mm. A segmenter's probabilities place a wall within its voxels, so these are finer.
SPACINGS = {"labyrinth.seg": 0.15, "anatomy.seg": 0.25}


def to_image(labels: Volume, structures: Iterable[Structure]) -> sitk.Image:
    image = labels.right_handed().to_image()
    extent = " ".join(f"0 {size - 1}" for size in image.GetSize())
    for index, each in enumerate(structures):
        fields = {"ID": each.id, "Name": each.title, "Color": " ".join(map(str, each.colour)), "LabelValue": int(each)}
        for key, value in (fields | {"Layer": 0, "Extent": extent}).items():
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    return image


def segments_of(image: sitk.Image) -> dict[str, int]:
    """The label value of each segment, by its ID."""
    keys = filter(re.compile(r"Segment\d+_ID").fullmatch, image.GetMetaDataKeys())
    return {image.GetMetaData(key): int(image.GetMetaData(key.replace("_ID", "_LabelValue"))) for key in keys}


def labels_of(image: sitk.Image) -> Volume:
    """With the values of `Structure`. Slicer numbers segments anew when it saves them, so their IDs count."""
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError("The outline has overlapping segments. Remove the overlaps, and save it again.")
    labels, segments = Volume.from_image(image), segments_of(image)
    if unknown := [name for name in segments if name not in BY_ID]:
        raise InputError(f"The outline has the segment {unknown[0]!r}. Edit the segments that InnerEar made.")
    if all(BY_ID[name] == value for name, value in segments.items()):
        return Volume(labels.voxels.astype(np.uint8, copy=False), labels.affine)
    values = np.zeros(labels.voxels.shape, np.uint8)
    for name, value in segments.items():
        values[labels.voxels == value] = BY_ID[name]
    return Volume(values, labels.affine)
