"""SimpleITK images and image files, as volumes."""

import gzip
import json
import math
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk

from ..core.errors import DamagedError, InputError
from ..core.geometry import affine_of
from .volume import Slices, Volume

MAX_VOXELS = 1024 * 1024 * 2048
MIN_SIDE = 8  # voxels
SLAB = 40_000_000  # voxels
READERS = ("GDCMImageIO", "MetaImageIO", "NiftiImageIO", "NrrdImageIO")
SLICES_KEY = "InnerEar_slices"


def check_size(size: Sequence[int]) -> None:
    shown = " x ".join(map(str, size))
    if len(size) < 3 or min(size[:3]) < MIN_SIDE:
        raise InputError(f"The image is {shown} voxels, which is not a volume. Give the whole CT series.")
    if math.prod(size[3:]) > 1:
        raise InputError(f"The image is {shown} voxels: it has several frames. Save one frame on its own.")
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"The scan is {shown} voxels; the limit is 1024 x 1024 x 2048 in all. Crop it to the head.")


def read_image(path: Path) -> Volume:
    # ITK refuses a skewed NIfTI matrix unless told to square it. `_with_skew` then puts the skew back.
    os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "1")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    kind = reader.GetImageIOFromFileName(str(path))
    if kind not in READERS:
        raise InputError(f"Cannot read {path}: it is damaged, or not DICOM, NRRD, NIfTI or MetaImage. Export it again.")
    try:
        with quiet_itk():
            reader.ReadImageInformation()
            check_size(reader.GetSize())
            if not _states_orientation(reader, kind):
                raise InputError(
                    f"{path} does not say which side is the patient's left. Export it with its orientation."
                )
            if kind != "NiftiImageIO":
                return _with_slices(from_image(reader.Execute()), reader)
            _check_nifti_length(path, reader)
            return _with_skew(_read_nifti(reader), reader, path)
    except (RuntimeError, OSError, EOFError, zlib.error, json.JSONDecodeError) as error:
        raise DamagedError(f"Cannot read {path}: it is damaged or cut short. Copy or export it again.") from error


def _with_slices(volume: Volume, header: sitk.ImageFileReader) -> Volume:
    if not header.HasMetaDataKey(SLICES_KEY):
        return volume
    stored = json.loads(header.GetMetaData(SLICES_KEY))
    return replace(volume, slices=Slices(**{key: np.array(values) for key, values in stored.items()}))


def _read_nifti(reader: sitk.ImageFileReader) -> Volume:
    """ITK turns rescaled integers into floats, at five times their size. Slabs keep that small."""
    size = reader.GetSize()
    depth = max(1, SLAB // (size[0] * size[1]))
    if depth >= size[2] or reader.GetPixelID() != sitk.sitkFloat32 or int(reader.GetMetaData("bitpix")) > 16:
        return from_image(reader.Execute())
    voxels, slope = np.empty(size[2::-1], dtype=np.int16), float(reader.GetMetaData("scl_slope"))
    for first in range(0, size[2], depth):
        reader.SetExtractIndex([0, 0, first, 0][: len(size)])
        reader.SetExtractSize([*size[:2], min(depth, size[2] - first), *size[3:]])
        for index, plane in enumerate(voxels_of(reader.Execute()).reshape(-1, size[1], size[0]), first):
            voxels = with_plane(voxels, index, plane, slope)
    return checked(Volume(voxels, _affine(reader)))


def with_plane(voxels: np.ndarray, index: int, plane: np.ndarray, slope: float) -> np.ndarray:
    """Stores a rescaled plane. The voxels stay 16-bit integers unless those are too few or too coarse."""
    if voxels.dtype == np.int16 and (abs(slope) < 0.1 or plane.min() < -32768 or plane.max() > 32767):
        voxels = voxels.astype(np.float32)
    voxels[index] = plane.round() if voxels.dtype == np.int16 else plane
    return voxels


@contextmanager
def quiet_itk() -> Iterator[None]:
    """ITK's warnings would bury the one line that names the cause."""
    shown = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(shown)


def _with_skew(volume: Volume, header: sitk.ImageFileReader, path: Path) -> Volume:
    """Only the sform can hold the shear of a tilted gantry. One that maps to an atlas has another origin."""
    if header.GetMetaData("sform_code") == "0":
        return volume
    rows = np.array([header.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], dtype=float)
    millimetres = {1: 1000, 3: 0.001}.get(int(header.GetMetaData("xyzt_units")) & 7, 1)
    stated = rows * [[-1], [-1], [1]] * millimetres
    if np.linalg.det(stated[:, :3]) * np.linalg.det(volume.affine) < 0:
        raise InputError(
            f"The qform and sform of {path} disagree on which side is the patient's left. Export it again."
        )
    if not np.allclose(stated[:, 3], volume.affine[:3, 3], atol=0.1):
        return volume
    return checked(replace(volume, affine=affine_of(stated[:, :3], volume.affine[:3, 3])))


def _states_orientation(header: sitk.ImageFileReader, kind: str) -> bool:
    """Where a header is silent, ITK assumes an orientation, which may be a mirror image."""
    if kind == "NiftiImageIO":
        return any(header.GetMetaData(code) != "0" for code in ("qform_code", "sform_code"))
    return kind != "NrrdImageIO" or header.HasMetaDataKey("NRRD_space")


def _check_nifti_length(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK fills a short NIfTI file with zeros, and says nothing."""
    if header.GetMetaData("nifti_type") != "1":  # the voxels are in a second file
        return
    needed = (
        float(header.GetMetaData("vox_offset")) + math.prod(header.GetSize()) * int(header.GetMetaData("bitpix")) / 8
    )
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < needed:
            raise EOFError


def from_image(image: sitk.Image) -> Volume:
    check_size(image.GetSize())
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError("The image has several values per voxel, as a colour picture does. Give the CT itself.")
    voxels = voxels_of(image)
    return checked(Volume(voxels.reshape(voxels.shape[-3:]), _affine(image)))


def _affine(header: sitk.Image | sitk.ImageFileReader) -> np.ndarray:
    linear = np.reshape(header.GetDirection(), (header.GetDimension(), -1)) * header.GetSpacing()
    return affine_of(linear[:3, :3], header.GetOrigin()[:3])


def voxels_of(image: sitk.Image) -> np.ndarray:
    """The image's own memory, read-only. Unlike SimpleITK's view, this array keeps the image alive."""
    interface = sitk.GetArrayViewFromImage(image).__array_interface__
    return np.asarray(SimpleNamespace(image=image, __array_interface__=interface))


def checked(volume: Volume) -> Volume:
    check_size(volume.size.tolist())
    if not np.isfinite(volume.affine).all() or abs(np.linalg.det(volume.affine)) < 1e-9:
        raise InputError("The image's header gives no usable voxel size or orientation. Export the scan again.")
    return volume


def write_image(path: Path, image: sitk.Image) -> None:
    sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)


def write_scan(path: Path, scan: Volume) -> None:
    """As NRRD, with the slices as they were acquired: thick ones that overlap would otherwise pass for thin."""
    image = scan.to_image()
    if scan.slices:
        image.SetMetaData(SLICES_KEY, json.dumps({key: array.tolist() for key, array in vars(scan.slices).items()}))
    write_image(path, image)
