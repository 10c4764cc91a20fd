"""Reads and writes image files, under any path. A file's contents decide its format, not its name."""

import json
import math
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..core.geometry import affine_of
from .files import GZIP_MAGIC, UnreadableError, first_bytes, reading
from .grid import NO_GEOMETRY, SEVERAL_VALUES, check_size, checked, is_usable
from .itk import calling_itk, itk_can_open, link, scratch_folder, voxels_of
from .nifti import is_nifti, nifti_files, open_unpacked, read_nifti
from .text_headers import MetaImageHeader, NrrdHeader, TextHeader, header_class
from .volume import Slices, Volume

__all__ = ["check_size", "from_image", "load_image", "read_image", "source_files", "write_image", "write_scan"]

SLICES_KEY = "InnerEar_slices"
_ZLIB_MAGIC = re.compile(rb"\x78[\x01\x5e\x9c\xda]")
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_CHUNK = 2**16  # bytes


def read_image(path: Path) -> Volume:
    """A NRRD, NIfTI or MetaImage file, with the values that it states."""
    with reading(path):
        if path.name.lower().endswith((".img", ".img.gz")) and nifti_files(path)[0].exists():
            path = nifti_files(path)[0]
        with open_unpacked(path) as file:
            start = file.read(4096)
        if not is_nifti(start) and not header_class(start):
            raise InputError(
                f"Cannot read {path}: it is {'not' if start else 'empty, and so not'} DICOM, NRRD, NIfTI or MetaImage. "
                "Export it in one of these formats."
            )
        if not is_nifti(start) and first_bytes(path, 2) == GZIP_MAGIC:
            raise InputError(f"{path} is compressed as a whole, with gzip. Unpack it, and give the image file.")
        if not all(map(Path.exists, source_files(path))):
            raise UnreadableError(f"The data file that {path} names is missing. Copy it along with its header.")
        kind = header_class(start)
        return _read_with_itk(kind(path)) if kind and not is_nifti(start) else read_nifti(path)


def source_files(path: Path) -> list[Path]:
    """An image file, then the data files that its header names, whether or not they exist."""
    try:
        if kind := header_class(first_bytes(path, 4096)):
            return [path, *kind(path).data_files]
        return list(dict.fromkeys([path, *nifti_files(path)])) if path.is_file() else [path]
    except (OSError, EOFError, ValueError, zlib.error):  # reading the image will say what is wrong
        return [path]


def _read_with_itk(header: TextHeader) -> Volume:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(header.ITK_READER)
    size = [int(side) for side in header.fields.get("sizes", header.fields.get("dimsize", "")).split()]
    if not size:
        raise EOFError
    if len(size) == 3:
        check_size(size)
    affine = header.affine() if len(size) > 2 else np.eye(4)
    if not is_usable(affine):
        raise InputError(NO_GEOMETRY)
    _check_encoding(header)
    with calling_itk(), _name_for_itk(header) as name:
        reader.SetFileName(name)
        reader.ReadImageInformation()
        check_size(reader.GetSize())
        if reader.GetNumberOfComponents() > 1:
            raise InputError(SEVERAL_VALUES)
        needed = math.prod(size) * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        if isinstance(header, MetaImageHeader) and header.is_plain_binary:  # before ITK can print a failure
            _check_data(header, needed)
        volume = Volume(voxels_of(reader.Execute()).reshape(reader.GetSize()[2::-1]), affine)
    is_unverified = isinstance(header, NrrdHeader) and header.is_plain_binary and header.encoding == "gzip"
    if is_unverified and not _ends_with_checksum(header.parts[-1][0], volume.voxels):
        _check_data(header, needed)
    if reader.HasMetaDataKey(SLICES_KEY):
        stored = json.loads(reader.GetMetaData(SLICES_KEY))
        volume = replace(volume, slices=Slices(**{key: np.array(values) for key, values in stored.items()}))
    return checked(volume)


def _check_encoding(header: TextHeader) -> None:
    if header.encoding not in ("raw", "gzip", "text"):
        raise UnreadableError(
            f"{header.path} uses the compression {header.encoding!r}, which is not supported. Export it uncompressed."
        )
    for path, offset in header.parts:
        with path.open("rb") as file:
            file.seek(offset)
            start = file.read(_CHUNK)
        if start and header.is_plain_binary and _is_compressed(start) != (header.encoding == "gzip"):
            raise InputError(
                f"The header and the data of {header.path} disagree on whether it is compressed. Export it again."
            )


def _is_compressed(start: bytes) -> bool:
    """Raw voxels can begin like a compressed stream, but do not go on like one."""
    if not _ZLIB_MAGIC.match(start):
        return start.startswith(GZIP_MAGIC + b"\x08")
    try:
        zlib.decompressobj().decompress(start[:1024])
    except zlib.error:
        return False
    return True


def _check_data(header: TextHeader, needed: int) -> None:
    """Raises unless `needed` bytes of voxels are there, and any checksum is right. ITK lets both pass."""
    found = 0
    for path, offset in header.parts:
        with path.open("rb") as file:
            file.seek(offset)
            found += _unpacked_length(file) if header.encoding == "gzip" else path.stat().st_size - offset
    if found < needed:
        raise EOFError


def _unpacked_length(file: IO[bytes]) -> int:
    """Of a zlib stream, or of gzip streams one after another."""
    length, stream = 0, zlib.decompressobj(_ZLIB_OR_GZIP)
    while chunk := stream.unused_data + file.read(_CHUNK):
        if stream.eof:
            if not chunk.startswith(GZIP_MAGIC):
                break
            stream = zlib.decompressobj(_ZLIB_OR_GZIP)
        length += len(stream.decompress(chunk))
    if not stream.eof:
        raise EOFError
    return length


def _ends_with_checksum(path: Path, voxels: np.ndarray) -> bool:
    """Whether a gzip file's checksum is that of the voxels. That is much quicker to tell than by unpacking it again."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        return int.from_bytes(file.read(4), "little") == zlib.crc32(voxels.data)


@contextmanager
def _name_for_itk(header: TextHeader) -> Iterator[str]:
    """The header's own path, or if ITK cannot open that or its data files, that of a stand-in."""
    files = [path for path, _ in header.parts]
    if header.path.suffix in header.ENDINGS and all(map(itk_can_open, [header.path, *files])):
        yield str(header.path)
        return
    with scratch_folder() as folder:
        alias = folder / f"image{header.ENDINGS[0]}"
        if header.data_files:
            names = [link(file, folder / f"{number}.data").name for number, file in enumerate(files)]
            alias.write_bytes(header.naming(names))
        else:
            link(files[0], alias)
        yield str(alias)


def from_image(image: sitk.Image) -> Volume:
    """Shares the image's memory."""
    check_size(image.GetSize())
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError(SEVERAL_VALUES)
    linear = np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()
    voxels = voxels_of(image)
    return checked(Volume(voxels.reshape(voxels.shape[-3:]), affine_of(linear[:3, :3], image.GetOrigin()[:3])))


def load_image(path: Path) -> sitk.Image:
    """Like `sitk.ReadImage`, under any path, for a file that `write_image` wrote. Raises RuntimeError as that does."""
    with calling_itk():
        if itk_can_open(path):
            return sitk.ReadImage(str(path))
        source = path.absolute()
        with scratch_folder() as folder:
            return sitk.ReadImage(str(link(source, folder / _plain_name(path))))


def write_image(path: Path, image: sitk.Image) -> None:
    """Compressed, under any path. The ending names a format that keeps header and voxels in one file."""
    write = partial(sitk.WriteImage, image, useCompression=True, compressionLevel=1)
    with calling_itk():
        if itk_can_open(path):
            write(str(path))
            return
        target = path.absolute()
        with scratch_folder() as folder:
            write(str(folder / _plain_name(path)))
            shutil.copyfile(folder / _plain_name(path), target)


def _plain_name(path: Path) -> str:
    return "image" + "".join(path.suffixes[-2 if path.suffix == ".gz" else -1 :])


def write_scan(path: Path, scan: Volume) -> None:
    """As NRRD, with the slices as they were acquired: thick ones that overlap would otherwise pass for thin."""
    image = scan.to_image()
    if scan.slices:
        image.SetMetaData(SLICES_KEY, json.dumps({key: array.tolist() for key, array in vars(scan.slices).items()}))
    write_image(path, image)
