"""NIfTI-1 and NIfTI-2 files.

ITK is not used here. It reads another file of a similar name, fills a short file with zeros, turns NaN into 0, drops a
gantry tilt's shear, and picks one of two matrices that contradict each other.
"""

import gzip
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.errors import InputError
from ..core.geometry import affine_of, unit
from .files import GZIP_MAGIC, contradicts_itself, first_bytes, no_left
from .grid import NO_GEOMETRY, SEVERAL_VALUES, check_size, checked, is_usable, store_rescaled
from .volume import Volume

HEADER_BYTES = 540
# Each field's offset and struct format, by the size of the header: NIfTI-1, then NIfTI-2.
_FIELDS = {
    348: {
        "magic": (344, "3s"), "dim": (40, "8h"), "datatype": (70, "h"), "pixdim": (76, "8f"), "vox_offset": (108, "f"),
        "rescale": (112, "2f"), "units": (123, "B"), "codes": (252, "2h"), "qform": (256, "6f"), "sform": (280, "12f"),
    },
    540: {
        "magic": (4, "3s"), "dim": (16, "8q"), "datatype": (12, "h"), "pixdim": (104, "8d"), "vox_offset": (168, "q"),
        "rescale": (176, "2d"), "units": (500, "i"), "codes": (344, "2i"), "qform": (352, "6d"), "sform": (400, "12d"),
    },
}  # fmt: skip
_DTYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # per metre and per micron; the other codes mean millimetres or nothing
_SCANNER_SPACE = 1
_STATED_SPACES = range(1, 6)
_LARGEST_TURN = 45  # degrees between the two matrices' ideas of left; aligning a head to an atlas takes less
_LARGEST_STRETCH = 1.25  # between the two matrices' voxel sizes; a gantry tilt of 30 degrees gives 1.15


@dataclass(frozen=True)
class _Header:
    byte_order: str
    size: int  # bytes
    fields: dict[str, Any]  # tuples of values

    @property
    def is_single_file(self) -> bool:
        return self.fields["magic"][0] in (b"n+1", b"n+2")


def is_nifti(start: bytes) -> bool:
    """By a file's first bytes, unpacked. The older Analyze format counts too."""
    return any(int.from_bytes(start[:4], order) in _FIELDS for order in ("little", "big")) and len(start) >= 4


def open_unpacked(path: Path) -> IO[bytes]:
    """Unpacks a gzip file, whatever its name."""
    return cast(IO[bytes], gzip.open(path)) if first_bytes(path, 3) == GZIP_MAGIC + b"\x08" else path.open("rb")


def nifti_files(path: Path) -> tuple[Path, Path]:
    """The header's file and the voxels' file, given either. For a .nii file they are the same."""
    if path.name.lower().endswith((".img", ".img.gz")):
        return _partner(path, "hdr"), path
    is_pair = ".hdr" in path.name.lower()[-7:] and not _read_header(path).is_single_file
    return path, _partner(path, "img") if is_pair else path


def _partner(path: Path, ending: str) -> Path:
    """The other file of a .hdr and .img pair. One that is packed like `path` comes first."""
    is_packed = path.suffix.lower() == ".gz"
    plain = path.with_suffix("") if is_packed else path
    names = [plain.with_suffix(f".{ending}{packing}") for packing in ("", ".gz")[:: -1 if is_packed else 1]]
    names += [name.with_name(plain.stem + name.name.removeprefix(plain.stem).upper()) for name in names]
    return next(filter(Path.exists, names), names[0])


def read_nifti(path: Path) -> Volume:
    """`path` is a .nii file, or the .hdr file of a pair."""
    header = _read_header(path)
    fields = header.fields
    dimensions, *sides = fields["dim"]
    size = sides[:dimensions]
    check_size(size)
    if fields["magic"][0] not in (b"n+1", b"ni1", b"n+2", b"ni2"):  # Analyze, whose files run either way
        raise no_left(path)
    affine = _affine(path, fields)
    if fields["datatype"][0] not in _DTYPES:
        raise InputError(SEVERAL_VALUES)
    stored = np.empty(size[1::-1], header.byte_order + _DTYPES[fields["datatype"][0]])
    slope, intercept = np.nan_to_num(fields["rescale"], posinf=0, neginf=0).tolist()
    is_rescaled = slope != 0 and (slope, intercept) != (1, 0)

    voxels = np.empty(size[2::-1], np.int16 if is_rescaled else stored.dtype.newbyteorder("="))
    data_file = nifti_files(path)[1]
    with open_unpacked(data_file) as file:
        file.seek(int(max(header.size + 4 if data_file == path else 0, fields["vox_offset"][0])))
        for index in range(len(voxels)):
            plane = np.frombuffer(file.read(stored.nbytes), stored.dtype).reshape(stored.shape)
            if is_rescaled:
                voxels = store_rescaled(voxels, index, plane, slope, intercept)
            else:
                voxels[index] = plane
        file.seek(0, os.SEEK_END)  # gzip verifies its checksum there
    return checked(Volume(voxels, affine))


def _read_header(path: Path) -> _Header:
    with open_unpacked(path) as file:
        start = file.read(HEADER_BYTES)
    order = "<" if int.from_bytes(start[:4], "little") in _FIELDS else ">"
    if not is_nifti(start) or len(start) < (size := struct.unpack_from(f"{order}i", start)[0]):
        raise EOFError
    fields = {name: struct.unpack_from(order + form, start, at) for name, (at, form) in _FIELDS[size].items()}
    return _Header(order, size, fields)


def _affine(path: Path, fields: dict[str, Any]) -> np.ndarray:
    """From voxel indices to LPS millimetres."""
    qform_code, sform_code = fields["codes"]
    if qform_code not in _STATED_SPACES and sform_code not in _STATED_SPACES:
        raise no_left(path)
    scale = _MILLIMETRES.get(fields["units"][0] & 7, 1.0)
    to_lps = np.diag([-scale, -scale, scale, 1])
    qform, sform = to_lps @ _qform(fields), to_lps @ np.vstack([np.reshape(fields["sform"], (3, 4)), (0, 0, 0, 1)])
    has_qform = qform_code in _STATED_SPACES and is_usable(qform)
    if sform_code not in _STATED_SPACES or not is_usable(sform):
        if not has_qform:
            raise InputError(NO_GEOMETRY)
        if min(fields["pixdim"][1:4]) < 0:  # some programs take that for a mirror image, and others do not
            raise contradicts_itself(path, "qform and negative voxel size")
        return qform
    if not has_qform:
        return sform

    q_axes, s_axes = (unit(matrix[:3, :3].T) for matrix in (qform, sform))
    is_mirrored = np.linalg.det(q_axes) * np.linalg.det(s_axes) < 0
    if is_mirrored or unit(q_axes[:, 0]) @ unit(s_axes[:, 0]) < np.cos(np.radians(_LARGEST_TURN)):
        raise contradicts_itself(path, "qform and sform")
    # Only the sform can hold a gantry tilt's shear. One with another origin maps to an atlas, and may resize the head.
    if sform_code != _SCANNER_SPACE and not np.allclose(sform[:3, 3], qform[:3, 3], atol=0.1):
        return qform
    stretch = np.linalg.norm(sform[:3, :3], axis=0) / np.linalg.norm(qform[:3, :3], axis=0)
    if max(stretch.max(), 1 / stretch.min()) > _LARGEST_STRETCH:
        raise contradicts_itself(path, "qform and sform", "the voxel size")
    return sform


def _qform(fields: dict[str, Any]) -> np.ndarray:
    """To RAS in the file's unit; NaN if the quaternion is no rotation."""
    vector, origin = np.reshape(fields["qform"], (2, 3))
    remainder = 1 - vector @ vector
    if not remainder > -0.01:
        return np.full((4, 4), np.nan)
    # The standard's reference code takes a remainder this small for rounding error.
    turn = Rotation.from_quat([*vector, np.sqrt(remainder) if remainder > 1e-7 else 0]).as_matrix()
    handedness, *spacing = fields["pixdim"][:4]
    return affine_of(turn * np.abs(spacing) * (1, 1, -1 if handedness < 0 else 1), origin)
