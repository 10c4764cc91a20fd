"""The text headers of NRRD and MetaImage files. ITK reads their voxels, but guesses where a header is silent."""

import os
import re
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.geometry import affine_of, unit
from .files import contradicts_itself, no_left
from .grid import NO_GEOMETRY

_LONGEST_HEADER = 2**24  # bytes
_MILLIMETRES = {
    r"mm|millimet(er|re)s?|\?*|unknown": 1.0,
    r"[uµμ]m|microns?|micromet(er|re)s?": 1e-3,
    r"nm|nanomet(er|re)s?": 1e-6,
    r"cm|centimet(er|re)s?": 10.0,
    r"m|met(er|re)s?": 1000.0,
    r"in|inch(es)?": 25.4,
}
# In LPS, the direction towards each side of the patient.
_TOWARDS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}


class TextHeader(ABC):
    """The lines of `name SEPARATOR value` at the start of a file."""

    SEPARATOR: str
    DATA_FIELD: str  # names the file or files with the voxels
    ENDINGS: tuple[str, str]
    ITK_READER: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: list[bytes] = []  # without those that name data files
        self.fields: dict[str, str] = {}  # by name in lower case, without spaces
        self.repeated: set[str] = set()  # the fields that are stated twice, differently
        with path.open("rb") as file:
            while (line := file.readline(_LONGEST_HEADER)) and file.tell() < _LONGEST_HEADER:
                name, _, value = _decoded(line).partition(self.SEPARATOR)
                name, value = name.lower().replace(" ", ""), value.strip()
                is_free_text = value.startswith("=")  # NRRD's key:=value, which no reader acts on
                if not is_free_text and self.fields.setdefault(name, value) != value:
                    self.repeated.add(name)
                if line.strip() and name != self.DATA_FIELD.lower().replace(" ", ""):
                    self.lines.append(line.rstrip(b"\r\n") + b"\n")
                if self._is_last(name, value):
                    break
            else:
                if not self._data_field:  # neither voxels nor the name of their file follow
                    raise EOFError
            end = file.tell()
            listed = file.read(_LONGEST_HEADER) if self._data_field.startswith("LIST") else b""
        self.data_files = [path.parent / name for name in self._data_names(listed)]
        # Each file that holds voxels, and the byte at which they start.
        self.parts = [(each.absolute(), 0) for each in self.data_files] or [(path.absolute(), end)]

    @property
    def _data_field(self) -> str:
        return self.fields.get(self.DATA_FIELD.lower().replace(" ", ""), "")

    def _data_names(self, listed: bytes) -> list[str]:
        if self._data_field.startswith("LIST"):
            return [_decoded(line) for line in listed.splitlines() if line.strip()]
        if numbered := re.fullmatch(r"(.*%\d*d\S*)\s+(-?\d+)\s+(-?\d+)\s+(-?\d+)(\s+\d)?", self._data_field):
            first, last, step = map(int, numbered.groups()[1:4])
            return [numbered[1] % number for number in range(first, last + np.sign(step), step)[: 2**16]]
        return [] if self._data_field.upper() in ("", "LOCAL") else [self._data_field]

    def naming(self, names: list[str]) -> bytes:
        """This header, with other names for its data files."""
        if len(names) > 1:
            # After a list or a pattern of names, a header may say how many axes each file has.
            axes = re.search(r"(?:^LIST|%\S+(?:\s+\S+){3})(\s+\dD?)$", self._data_field)
            names = [f"LIST{axes[1] if axes else ''}", *names]
        return b"".join(self.lines) + f"{self.DATA_FIELD}{self.SEPARATOR} ".encode() + "\n".join([*names, ""]).encode()

    @abstractmethod
    def _is_last(self, name: str, value: str) -> bool:
        """Whether the header ends with this line."""

    @abstractmethod
    def affine(self) -> np.ndarray:
        """From voxel indices to LPS millimetres. Refuses a header that does not say where left is."""

    @property
    @abstractmethod
    def encoding(self) -> str:
        """How the voxels are stored: "raw", "gzip", "text", or the name of a method that ITK lacks."""

    @property
    def is_plain_binary(self) -> bool:
        """Whether the data is binary, with nothing before it to be skipped."""
        skips = any(self.fields.get(name, "0") != "0" for name in ("lineskip", "byteskip", "headersize"))
        return self.encoding != "text" and not skips

    def _millimetres_per(self, name: str) -> float:
        for pattern, millimetres in _MILLIMETRES.items():
            if re.fullmatch(pattern, name.strip().lower()):
                return millimetres
        raise InputError(f"{self.path} states its voxel size in the unknown unit {name!r}. Export it in millimetres.")


class NrrdHeader(TextHeader):
    SEPARATOR, DATA_FIELD, ENDINGS, ITK_READER = ":", "data file", (".nrrd", ".nhdr"), "NrrdImageIO"

    def _is_last(self, name: str, value: str) -> bool:
        return not name or (name == "datafile" and value.startswith("LIST"))

    def affine(self) -> np.ndarray:
        words = re.split(r"[- _]", self.fields.get("space", "").upper())
        sides = (words[0] if len(words) == 1 else "".join(word[:1] for word in words)).removesuffix("T")  # T is time
        vectors = re.findall(r"\(([^)]*)\)", self.fields.get("spacedirections", ""))
        if sides not in ("LPS", "RAS", "LAS") or len(vectors) < 3:
            raise no_left(self.path)
        if self.repeated & {"space", "spacedirections"}:
            raise contradicts_itself(self.path, "repeated fields")
        stated_units = self.fields.get("spaceunits", "")
        units = (re.findall(r'"([^"]*)"', stated_units) or stated_units.split() or [""]) * 3
        to_lps = np.transpose([_TOWARDS[side] for side in sides]) * [self._millimetres_per(each) for each in units[:3]]
        axes = np.transpose([_numbers(vector)[:3] for vector in vectors[:3]])
        origin = np.nan_to_num(_numbers(self.fields.get("spaceorigin", "").replace("none", "") or "0 0 0")[:3])
        return affine_of(to_lps @ axes, to_lps @ origin)

    @property
    def encoding(self) -> str:
        stated = self.fields.get("encoding", "raw").lower()
        return {"gz": "gzip", "txt": "text", "ascii": "text", "hex": "text"}.get(stated, stated)


class MetaImageHeader(TextHeader):
    SEPARATOR, DATA_FIELD, ENDINGS, ITK_READER = "=", "ElementDataFile", (".mha", ".mhd"), "MetaImageIO"

    def _is_last(self, name: str, value: str) -> bool:
        return name == "elementdatafile"

    def _stated(self, *synonyms: str) -> list[np.ndarray]:
        return [_numbers(self.fields[name]) for name in synonyms if self.fields.get(name)]

    def affine(self) -> np.ndarray:
        synonyms = ("transformmatrix", "rotation", "orientation")
        matrices, count = self._stated(*synonyms), int(self.fields.get("ndims", 0))
        # Programs disagree on what AnatomicalOrientation's letters mean, so these alone settle nothing.
        if not matrices or any(matrix.size != count**2 for matrix in matrices):
            raise no_left(self.path)
        if self.repeated & {*synonyms, "anatomicalorientation"} or np.ptp(matrices, axis=0).max() > 0.01:
            raise contradicts_itself(self.path, "repeated fields")
        spacings = self._stated("elementspacing", "elementsize")
        if not spacings or spacings[0].size < 3:
            raise InputError(NO_GEOMETRY)
        axes = matrices[0].reshape(count, count)[:3, :3] * spacings[0][:3, None]  # one per row

        letters = self.fields.get("anatomicalorientation", "").upper()
        if letters == "???" and np.array_equal(matrices[0], np.eye(3).ravel()):  # written without an orientation
            raise no_left(self.path)
        for letter, axis in zip(letters, axes, strict=False):
            # A letter names the side at which its axis starts.
            if letter in _TOWARDS and axis.any() and unit(axis) @ _TOWARDS[letter] > -0.1:
                raise contradicts_itself(self.path, "TransformMatrix and AnatomicalOrientation")
        origin = [*self._stated("origin", "offset", "position"), np.zeros(3)][0][:3]
        scale = self._millimetres_per(self.fields.get("distanceunits", ""))
        return affine_of(axes.T * scale, origin * scale)

    @property
    def encoding(self) -> str:
        if self.fields.get("binarydata", "true").lower().startswith(("f", "0")):
            return "text"
        return "gzip" if self.fields.get("compresseddata", "").lower().startswith(("t", "1")) else "raw"


def header_class(start: bytes) -> type[TextHeader] | None:
    """The format of a file that begins with these bytes, if it is one of the two."""
    if start.startswith(b"NRRD000"):
        return NrrdHeader
    return MetaImageHeader if re.search(rb"^\s*(ObjectType|NDims)\s*=", start, re.MULTILINE) else None


def _decoded(line: bytes) -> str:
    try:
        return line.strip().decode()
    except UnicodeDecodeError:  # on Linux the bytes are the file's name, and on Windows they are in its code page
        return line.strip().decode("mbcs") if os.name == "nt" else os.fsdecode(line.strip())


def _numbers(text: str) -> np.ndarray:
    return np.array(re.findall(r"[^\s,()]+", text), dtype=float)
