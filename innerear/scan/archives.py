"""Scans in a zip archive, and on a disc with a DICOMDIR."""

import os
import posixpath
import re
import tempfile
import zipfile
from functools import partial
from pathlib import Path, PurePosixPath

from ..core.errors import InputError
from .files import UnreadableError, files_under, first_bytes, reading
from .grid import MAX_VOXELS
from .headers import DicomFrame, is_dicom, read_dataset, read_frames, value_of
from .images import read_image, source_files
from .volume import Volume

MAX_UNPACKED = 4 * MAX_VOXELS + 2**20  # bytes: the largest scan as 32-bit floats, and its header
_BEST_COMPRESSION = 100  # a CT shrinks to about a half, or a tenth if it is mostly padding
_SMALL = 2**28  # bytes that any archive may unpack to
_IMAGE_NAME = re.compile(r"(?<!\.seg)\.(nrrd|nhdr|nii|nii\.gz|hdr|hdr\.gz|mha|mhd)$", re.IGNORECASE)
_DIRECTORY_CLASS = b"1.2.840.10008.1.3.10"


def is_zip(path: Path) -> bool:
    return first_bytes(path, 4) in (b"PK\x03\x04", b"PK\x05\x06")


def is_archive(path: Path) -> bool:
    """Whether `path` is a .zip file with a scan in it. An unreadable one counts, so that it fails with a reason."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        return False
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            members = _members(path, archive)
            return any(_IMAGE_NAME.search(each.filename) or _is_dicom(archive, each) for each in members)
    except InputError:
        return True


def frames_in_zip(path: Path) -> list[DicomFrame]:
    """Nothing is unpacked: the slices keep the archive open, and are read from it."""
    with reading(path):
        archive = zipfile.ZipFile(path)
        folders: dict[PurePosixPath, int] = {}
        frames = []
        for number, member in enumerate(_members(path, archive), 1):
            if _is_dicom(archive, member):
                # Messages show these paths, and the real names may be the patient's.
                folder = folders.setdefault(PurePosixPath(member.filename).parent, len(folders) + 1)
                frames += read_frames(path / f"folder {folder}" / f"file {number}", partial(archive.open, member))
        return frames


def read_zipped_image(path: Path) -> Volume:
    """The archive's one image file, by way of a temporary folder that is gone afterwards."""
    with reading(path), zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(prefix="innerear-") as folder:
        members = _members(path, archive)
        images = [member for member in members if _IMAGE_NAME.search(member.filename)]
        if not images:
            raise InputError(f"{path} holds no DICOM images and no image file. Unpack it, and give the scan itself.")
        if len(images) > 1:
            raise InputError(f"{path} holds several image files. Unpack it, and give one of them or use batch.")
        image = Path(archive.extract(images[0], folder))  # `extract` keeps every name inside the folder
        try:
            _unpack_data_files(archive, images[0], image, Path(folder))
            return read_image(image)
        except InputError as error:
            raise type(error)(str(error).replace(str(image), str(path))) from error


def _unpack_data_files(archive: zipfile.ZipFile, header: zipfile.ZipInfo, image: Path, folder: Path) -> None:
    """Those that the header names, which was unpacked as `image`. It may name no file outside the archive."""
    members = {posixpath.normpath(member.filename): member for member in archive.infolist()}
    for file in source_files(image)[1:]:
        member = None
        if file.resolve().is_relative_to(folder.resolve()):
            name = posixpath.join(header.filename, "..", Path(os.path.relpath(file, image.parent)).as_posix())
            member = members.get(posixpath.normpath(name))
        if member is None:
            raise InputError(f"The data file that {image} names is missing from the archive. Pack it with its header.")
        archive.extract(member, folder)


def _members(path: Path, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The archive's files in a fixed order, without the hidden ones that macOS adds."""
    members = [each for each in archive.infolist() if not each.is_dir() and "/._" not in f"/{each.filename}"]
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableError(f"{path} is protected by a password. Unpack it, and give the folder.")
    if any(member.compress_type not in methods for member in members):
        raise UnreadableError(f"{path} uses a compression that is not supported. Unpack it, and give the folder.")
    unpacked = sum(member.file_size for member in members)  # zipfile unpacks no more than the stated sizes
    if unpacked > min(MAX_UNPACKED, _SMALL + _BEST_COMPRESSION * path.stat().st_size):
        raise InputError(f"{path} unpacks to more than a scan does. Unpack it yourself, and give the scan.")
    return sorted(members, key=lambda member: member.filename)


def _is_dicom(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    with archive.open(member) as file:
        return is_dicom(file.read(132))


def is_dicomdir(path: Path) -> bool:
    start = first_bytes(path)
    return is_dicom(start) and (_DIRECTORY_CLASS in start or path.name.upper() == "DICOMDIR")


def files_on_disc(dicomdir: Path) -> list[Path]:
    """The files that a DICOMDIR lists. If it lists none that exists, all those below its folder."""

    def spelling(parts: tuple[str, ...]) -> tuple[str, ...]:
        """Systems show a disc's names in either case, and some add a version number."""
        return tuple(part.upper().removesuffix(";1").rstrip(".") for part in parts)

    listed = set()
    with (
        reading(dicomdir),
        read_dataset(lambda: dicomdir.open("rb"), ["DirectoryRecordSequence"], pixels=False) as directory,
    ):
        for record in value_of(directory, "DirectoryRecordSequence") or []:
            if parts := value_of(record, "ReferencedFileID"):
                listed.add(spelling((parts,) if isinstance(parts, str) else tuple(parts)))
    files = list(files_under(dicomdir.parent))
    return [file for file in files if spelling(file.relative_to(dicomdir.parent).parts) in listed] or files
