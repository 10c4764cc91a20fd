"""From a batch's inputs to its scans, each with a case name of its own."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from ..catalogue.landmarks import SIDES, Side
from ..core.digests import digest
from ..core.errors import InputError
from ..core.tables import read_table
from ..scan.headers import DicomFrame, Study, claims_to_be_ct, read_frames
from ..scan.series import files_under, frames_beside
from ..storage.result_folder import OWN_FILES, SUMMARY
from .summary_table import TABLE

SCAN_COLUMNS = ("scan", "path", "file", "folder")
CASE_COLUMNS = ("case", "name")
LONGEST_NAME = 60  # characters; even of four bytes each, they fit a file name
_IMAGE = re.compile(r"(?<!\.seg)\.(nrrd|nhdr|nii|nii\.gz|hdr|mha|mhd)$", re.IGNORECASE)
_UNFIT_FOR_FOLDERS = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^[.\s]|[.\s]$|^(?i:con|prn|aux|nul|com\d|lpt\d)$')


@dataclass(frozen=True)
class Scan:
    path: Path  # the file or folder, for the user to find it by
    labels: tuple[str, ...]  # what it could be called, the plainest first
    dicom: tuple[str, ...] = ()  # its files, if it is DICOM
    study: str = ""  # tells apart the scans that share a folder, at one time or in turn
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
        """Tells this scan from all others, without showing where it lies."""
        return digest(str(self.path), self.study, self.series, self.side)


def find_scans(inputs: Iterable[Path], out: Path) -> list[Scan]:
    """An input that holds no scan counts as one, so that it fails with its reason and the rest go on."""
    scans = [
        scan
        for path in inputs
        for scan in (_listed(path, out) if path.suffix.lower() == ".csv" else _scans_at(path, out))
    ]
    return list({(scan.key, scan.name): scan for scan in scans}.values())


def _scans_at(given: Path, out: Path, whole_study: bool = False) -> list[Scan]:
    path = Path(os.path.abspath(given))  # noqa: PTH100 (a link keeps its own name)
    if named := read_frames(path):
        frames = frames_beside(named[0], whole_study)
        files = list(dict.fromkeys(str(frame.path) for frame in frames))
        return [_dicom_scan(Path(files[0]), files, named[0].study, is_shared=False)]
    found = [file for file in files_under(path) if not _is_output(file, path, out)]
    studies = _studies(frame for file in found for frame in read_frames(file)[:1])
    places = {study: Path(os.path.commonpath(files)) for study, files in studies.items()}
    sharing = Counter(places.values())
    scans = [_dicom_scan(place, studies[study], study, sharing[place] > 1) for study, place in places.items()]
    scans += [_image_scan(file) for file in found if _IMAGE.search(file.name)]
    # A scan of which no file can be read must fail, not vanish. Its folder's name might be the patient's.
    readable = {Path(file).parent for files in studies.values() for file in files}
    damaged = {file.parent: file for file in found if file.parent not in readable and claims_to_be_ct(file)}
    scans += [Scan(place, ()) for place in (*damaged.values(), *filter(Path.is_dir, found))]
    return sorted(scans, key=lambda scan: scan.path) or [_image_scan(path)]


def _is_output(file: Path, searched: Path, out: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(searched).parts)
    in_result = f"{file.parent.name}/{file.name}" in OWN_FILES and (file.parents[1] / SUMMARY).exists()
    return hidden or in_result or (file.is_relative_to(out) and not searched.is_relative_to(out))


def _studies(frames: Iterable[DicomFrame]) -> dict[Study, list[str]]:
    """Each study's files. A series stays whole, even where an export has given each file a study of its own."""
    files = defaultdict(list)
    of_series: dict[tuple[str, ...], Study] = {}
    for frame in frames:
        series = frame.layout.series_uid, *frame.study.patient
        study = replace(frame.study, uid=frame.study.uid or str(frame.path.parent))
        files[of_series.setdefault(series, study)].append(str(frame.path))
    return files


def _image_scan(path: Path) -> Scan:
    stem = _IMAGE.sub("", path.name)
    return Scan(path, _fit_labels(stem, f"{path.parent.name}_{stem}"))


def _dicom_scan(path: Path, files: list[str], study: Study, is_shared: bool) -> Scan:
    folder = path if path.is_dir() else path.parent
    labels = [label for label in (folder.name, f"{folder.parent.name}_{folder.name}") if not _identifies(label, study)]
    return Scan(path, _fit_labels(*labels), tuple(files), digest(study if is_shared else study.patient))


def _identifies(label: str, study: Study) -> bool:
    """Whether the label holds the patient's ID, year of birth, or any part of the name."""
    clues = [_letters(clue) for clue in (study.patient_id, study.birth_date[:4], *re.split(r"\W", study.patient_name))]
    return any(clue in _letters(label) for clue in clues if len(clue) > 1 or not clue.isascii())


def _letters(text: str) -> str:
    """Without case, accents, punctuation or leading zeros, which folder names drop."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold()))).lstrip("0")


def _fit_labels(*labels: str) -> tuple[str, ...]:
    fitted = (_UNFIT_FOR_FOLDERS.sub("_", label[:LONGEST_NAME]) for label in labels)
    return tuple(label for label in fitted if label and label.lower() != TABLE)


def _listed(path: Path, out: Path) -> Iterator[Scan]:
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
        if name and _fit_labels(name) != (name,):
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


def name_cases(scans: list[Scan], owner_of: Callable[[str], str | None]) -> dict[str, Scan]:
    """`owner_of` gives the key of the scan whose result has that name. A scan keeps its name from run to run."""
    given = Counter(scan.name.casefold() for scan in scans if scan.name)
    for scan in scans:
        if scan.name and given[scan.name.casefold()] > 1:
            raise InputError(f"Two scans have the case name {scan.name!r}. Give each its own.")
    wanted = Counter(label.casefold() for scan in scans if not scan.name for label in scan.labels)

    def name(scan: Scan) -> str:
        coded = f"{scan.labels[0] if scan.labels else 'case'}_{scan.key[:8]}"
        owners = {label: owner_of(label) for label in (*scan.labels, coded) if label.casefold() not in given}
        own = [label for label, owner in owners.items() if owner == scan.key]
        free = [label for label, owner in owners.items() if owner is None and wanted[label.casefold()] == 1]
        return (*own, *free, coded)[0]

    return {scan.name or name(scan): scan for scan in scans}
