"""From a batch's inputs to its scans."""

import os
import re
from collections import Counter, namedtuple
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from ..catalogue.landmarks import SIDES, Side
from ..core.digests import digest, file_digest
from ..core.errors import InputError
from ..core.tables import read_table
from ..scan.archives import files_on_disc, is_archive, is_dicomdir, is_zip
from ..scan.files import files_under
from ..scan.headers import Study, claims_to_be_ct, read_frames
from ..scan.images import source_files
from ..scan.series import frames_beside
from ..scan.studies import find_studies
from ..storage.result_folder import own_files
from .summary_table import TABLE

SCAN_COLUMNS = ("scan", "path", "file", "folder")
CASE_COLUMNS = ("case", "name")
LONGEST_NAME = 60  # characters; even of four bytes each, they fit a file name
_IMAGE = re.compile(r"(?<!\.seg)\.(nrrd|nhdr|nii|nii\.gz|hdr|mha|mhd)$", re.IGNORECASE)
_UNFIT_FOR_FOLDERS = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^[.\s]|[.\s]$|^(?i:con|prn|aux|nul|com\d|lpt\d)$')


@dataclass(frozen=True)
class CohortScan:
    """One scan of a batch, before it is read."""

    path: Path  # the file or folder, for the user to find it by
    labels: tuple[str, ...] = ()  # case names from its path, the shortest first
    is_study: bool = False  # DICOM, whose folder or archive is often named after the patient
    dicom: tuple[str, ...] = ()  # its files, if it is DICOM and not an archive
    study: str = ""  # a digest of the patient, and of the study too where several share the path
    study_uid: str = ""
    name: str | None = None  # from a list
    series: int | None = None
    side: Side | None = None
    landmarks: Path | None = None

    @property
    def source(self) -> Path | list[Path]:
        """What `analyze` takes."""
        return [*map(Path, self.dicom)] or self.path

    @property
    def key(self) -> str:
        """Tells this scan from the batch's others, without showing where it lies. Stored cohorts depend on it."""
        return digest(str(self.path), self.study, self.series, self.side)

    @property
    def place(self) -> str:
        return digest(str(self.path))

    @property
    def visit(self) -> str | None:
        """Tells apart the anonymised studies that lie at one path in turn."""
        return digest(self.study_uid) if self.study_uid else None

    @cached_property
    def files(self) -> list[Path]:
        return [*map(Path, self.dicom)] or list(source_files(self.path))

    @cached_property
    def size(self) -> int:
        return sum(status.st_size for status in map(_status, self.files) if status)

    @cached_property
    def content(self) -> str:
        """A digest of the files' bytes, whatever their names, and of the series and side that are asked for."""
        return digest(sorted(file_digest(file) or "" for file in self.files), self.series, self.side)

    def file_versions(self) -> str:
        """A digest that changes whenever a file does, and that is quick because it reads none."""
        statuses = map(_status, self.files)
        return digest([each and (each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses])


def _status(file: Path) -> os.stat_result | None:
    try:
        return file.stat()
    except OSError:
        return None


def find_scans(inputs: Iterable[Path], out: Path) -> list[CohortScan]:
    """An input that holds no scan counts as one, so that it fails with its reason and the rest go on.

    Args:
        inputs: Image files, DICOM files and archives, folders of any of these, and CSV lists.
        out: The absolute path of the output folder, which is not searched.
    """
    scans = [
        scan
        for path in inputs
        for scan in (_listed(path, out) if path.suffix.lower() == ".csv" else _scans_at(path, out))
    ]
    return list({(scan.key, scan.name): scan for scan in scans}.values())


def _scans_at(given: Path, out: Path, whole_study: bool = False) -> list[CohortScan]:
    path = Path(os.path.abspath(given))  # noqa: PTH100 (a link keeps its own name)
    if is_zip(path):
        return [_zipped_scan(path)]
    if is_dicomdir(path):
        try:
            return _scans_among(files_on_disc(path)) or [CohortScan(path)]
        except InputError:  # its worker gives the reason
            return [CohortScan(path)]
    if named := read_frames(path):
        files = list(dict.fromkeys(frame.path for frame in frames_beside(named[0], whole_study)))
        return [_dicom_scan(files[0], files, named[0].study, is_shared=False)]
    if not (scans := _scans_among([file for file in files_under(path) if not _is_output(file, path, out)])):
        # Anything but an image file may be a DICOM study, under the patient's name.
        return [replace(_image_scan(path), is_study=not _IMAGE.search(path.name))]
    return scans


def _scans_among(found: list[Path]) -> list[CohortScan]:
    """`found` may also hold folders that cannot be listed."""
    studies = find_studies(found)
    places = {study: Path(os.path.commonpath(files)) for study, files in studies.items()}
    sharing = Counter(places.values())
    scans = [_dicom_scan(place, studies[study], study, sharing[place] > 1) for study, place in places.items()]
    scans += [_image_scan(file) for file in found if _IMAGE.search(file.name)]
    scans += [_zipped_scan(file) for file in found if is_archive(file)]
    # A scan of which no file can be read must fail, not vanish.
    readable = {file.parent for files in studies.values() for file in files}
    damaged = {file.parent: file for file in found if file.parent not in readable and claims_to_be_ct(file)}
    scans += [CohortScan(place) for place in (*damaged.values(), *filter(Path.is_dir, found))]
    return sorted(scans, key=lambda scan: scan.path)


def _is_output(file: Path, searched: Path, out: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(searched).parts)
    in_result = file.parent.name in SIDES and _IMAGE.search(file.name) and _is_listed_by_result(file)
    return bool(hidden or in_result or (file.is_relative_to(out) and not searched.is_relative_to(out)))


def _is_listed_by_result(file: Path) -> bool:
    return f"{file.parent.name}/{file.name}" in own_files(file.parents[1])


def _image_scan(path: Path) -> CohortScan:
    stem = _IMAGE.sub("", path.name)
    return CohortScan(path, _as_folder_names(stem, f"{path.parent.name}_{stem}"))


def _zipped_scan(path: Path) -> CohortScan:
    return CohortScan(path, _as_folder_names(path.stem, f"{path.parent.name}_{path.stem}"), is_study=True)


# The keys in stored cohorts hold a digest of this record's text, so it must not change.
_StudyKey = namedtuple("Study", "patient_id patient_name birth_date date uid")  # type: ignore[name-match]


def _dicom_scan(path: Path, files: list[Path], study: Study, is_shared: bool) -> CohortScan:
    folder = path if path.is_dir() else path.parent
    labels = _as_folder_names(folder.name, f"{folder.parent.name}_{folder.name}")
    key = _StudyKey(*(getattr(study, name) for name in _StudyKey._fields))
    return CohortScan(path, labels, True, tuple(map(str, files)), digest(key if is_shared else key[:2]), study.uid)


def _as_folder_names(*labels: str) -> tuple[str, ...]:
    fitted = (_UNFIT_FOR_FOLDERS.sub("_", label[:LONGEST_NAME]) for label in labels)
    return tuple(label for label in fitted if label and label.lower() != TABLE)


def _listed(path: Path, out: Path) -> Iterator[CohortScan]:
    """Paths in a list are relative to the list."""
    for line, row in read_table(path, SCAN_COLUMNS).items():
        source, name = (next(filter(None, map(row.get, columns)), None) for columns in (SCAN_COLUMNS, CASE_COLUMNS))
        series, side, landmarks = (
            row.get("series", "").removesuffix(".0"),
            row.get("side", "").lower(),
            row.get("landmarks"),
        )
        place = f"{path}, line {line},"
        if not source:
            raise InputError(f"{place} names no scan. Give its path, or delete the row.")
        if name and _as_folder_names(name) != (name,):
            raise InputError(f"{place} has the case {name!r}, which cannot name a folder. Use a short, plain name.")
        if series and not series.isdecimal():
            raise InputError(f"{place} has the series {series!r}. Give its number, or leave the cell empty.")
        if side not in ("", "both", *SIDES):
            raise InputError(f"{place} has the side {side!r}. Use right or left, or leave the cell empty.")
        scans = _scans_at(path.parent / source, out, whole_study=bool(series))
        for scan in scans:
            yield replace(
                scan,
                name=f"{name}_{scan.key[:8]}" if name and len(scans) > 1 else name,
                series=int(series) if series else None,
                side=cast(Side, side) if side in SIDES else None,
                landmarks=(path.parent / landmarks).absolute() if landmarks else None,
            )
