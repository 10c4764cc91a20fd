"""SimpleITK images and image files, as volumes."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from .volume import Volume

MAX_VOXELS = 1024 * 1024 * 2048
MIN_SIDE = 8  # voxels


def check_size(size: Sequence[int]) -> None:
    shown = " x ".join(map(str, size))
    if len(size) < 3 or min(size[:3]) < MIN_SIDE:
        raise InputError(f"The image is {shown} voxels, which is not a volume. Give the whole CT series.")
    if math.prod(size[3:]) > 1:
        raise InputError(f"The image is {shown} voxels: it has several frames. Save one frame on its own.")
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"The scan is {shown} voxels; the limit is 1024 x 1024 x 2048 in all. Crop it to the head.")


def read_image(path: Path) -> Volume:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        check_size(reader.GetSize())
        return from_image(reader.Execute())
    except RuntimeError as error:
        raise InputError(
            f"Cannot read {path}: it is damaged, or not DICOM, NRRD, NIfTI or MetaImage. Export the scan again."
        ) from error


def from_image(image: sitk.Image) -> Volume:
    check_size(image.GetSize())
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError("The image has several values per voxel, as a colour picture does. Give the CT itself.")
    volume = Volume.from_image(image[:, :, :, 0] if image.GetDimension() == 4 else image)
    if not np.isfinite(volume.affine).all() or abs(np.linalg.det(volume.affine)) < 1e-9:
        raise InputError("The image's header gives no usable voxel size or orientation. Export the scan again.")
    return volume


def write_image(path: Path, volume: Volume) -> None:
    sitk.WriteImage(volume.to_image(), str(path), useCompression=True, compressionLevel=1)
