"""Labelled scans on disk: one folder per case, in the layout that Slicer's "Save as training case" writes."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import get_args

import numpy as np

from innerear.anatomy.segmentation import LABYRINTH
from innerear.catalogue.landmarks import EAR, HEAD, SIDES, NamedPoints, Point, Side, located_sides, to_named
from innerear.core.digests import digest
from innerear.core.errors import InputError
from innerear.core.geometry import present
from innerear.records.review import State
from innerear.scan.images import read_image
from innerear.scan.intensity import to_hounsfield
from innerear.scan.read import read_scan
from innerear.scan.series import files_under
from innerear.scan.volume import Volume
from innerear.simulate.cases import Case
from innerear.storage.markups import read_points
from innerear.storage.training_case import DESCRIPTION, EAR_LABELS

SCAN_NAMES = ("ct.nrrd", "dicom")
# What the project adds to the public heads, by their folders' names.
OWN_LABELS = Path(__file__).parents[1] / "labels"

SetLabels = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Labelled:
    folder: Path
    patient: str
    simulated: bool
    findings: dict[Side, str]  # normal, malformed or unknown
    malformations: dict[Side, str]  # their names, where the case gives them
    head: np.ndarray  # NaN for a point that is undefined or merely predicted, as in `ears`
    ears: dict[Side, np.ndarray]
    sets: dict[str, NamedPoints]  # a user's own landmarks, by set and label
    # Predicted points too: good enough to say where an ear is.
    placed: np.ndarray
    placed_ears: dict[Side, np.ndarray]
    test_only: bool

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def key(self) -> str:
        return patient_key(self.patient)

    @property
    def source(self) -> Path:
        """A case that is only a scan has no such files, and is its own source."""
        return next((path for name in SCAN_NAMES if (path := self.folder / name).exists()), self.folder)

    @property
    def located(self) -> list[Side]:
        return located_sides(self.placed)

    @property
    def normal_ears(self) -> list[Side]:
        return [side for side in self.located if self.findings[side] == "normal"]

    @property
    def labelled_normal_ears(self) -> list[Side]:
        return [side for side in self.normal_ears if present(self.ears[side]).any()]

    @property
    def outlined_ears(self) -> list[Side]:
        return [side for side in self.located if self._outline_file(side)]

    @property
    def points(self) -> dict[str, dict[str, Point]]:
        """The labels that may train, by group and name."""
        groups = {"head": to_named(HEAD, self.head)} | {str(side): to_named(EAR, self.ears[side]) for side in SIDES}
        return {group: {k: p for k, p in named.items() if p} for group, named in (groups | self.sets).items()}

    @property
    def version(self) -> str:
        """Changes when any of the case's files does."""
        files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files_under(self.folder)]
        return digest(self.name, self.patient, self.findings, self.points, files)

    def label(self, side: Side) -> str:
        return self.malformations.get(side, "malformed") if self.findings[side] == "malformed" else self.findings[side]

    def load(self) -> Case:
        return Case(to_hounsfield(_read_scan(self.source, self.version), self.placed), self.placed, self.placed_ears)

    def labyrinth(self, side: Side) -> Volume | None:
        """Its outline, if the case has one: 1 is the cochlea, 2 the vestibule and canals."""
        if not (path := self._outline_file(side)):
            return None
        outline = read_image(path)
        if not set(np.unique(outline.voxels)) <= {0, *LABYRINTH}:
            raise InputError(f"{path} holds other values than 1 for the cochlea and 2 for the rest. Export it again.")
        return outline

    def _outline_file(self, side: Side) -> Path | None:
        paths = (self.folder / f"{side}_labyrinth{ending}" for ending in (".nrrd", ".seg.nrrd"))
        return next((path for path in paths if path.exists()), None)


def patient_key(patient: str) -> str:
    """Stands for the patient in a bundle, which may be handed on."""
    return digest(patient.casefold())[:12]


def case_folders(data: Path) -> list[Path]:
    """Each folder in `data`, or in its `heads`, that holds a CT."""
    root = data / "heads" if (data / "heads").is_dir() else data
    return sorted({path.parent for name in SCAN_NAMES for path in root.glob(f"[!.]*/{name}")})


def find_cases(data: Path, sets: SetLabels | None = None) -> dict[str, Labelled]:
    if not (folders := case_folders(data)):
        raise InputError(f"{data} holds no cases. Give a folder whose subfolders each have a ct.nrrd.")
    return {folder.name: read_case(folder, sets) for folder in folders}


def read_case(folder: Path, sets: SetLabels | None = None) -> Labelled:
    def find(name: str) -> Path | None:
        return next((path for path in (folder / name, OWN_LABELS / folder.name / name) if path.exists()), None)

    def points(group: str, names: tuple[str, ...]) -> np.ndarray:
        path = find(f"{group}.mrk.json")
        return read_points(path, names) if path else np.full((len(names), 3), np.nan)

    def labels(group: str, names: tuple[str, ...]) -> np.ndarray:
        states = described.get("points", {}).get(group, {})
        unchecked = [
            _one_of(states.get(name, "confirmed"), get_args(State)) in ("predicted", "not_visible") for name in names
        ]
        return np.where(np.array(unchecked)[:, None], np.nan, points(group, names))

    try:
        described = json.loads(path.read_bytes()) if (path := find(DESCRIPTION)) else {}
        return Labelled(
            folder,
            str(described.get("patient", folder.name)).strip(),
            described.get("labelled_by") == "simulator",
            {side: _one_of(described.get("ears", {}).get(side, "unknown"), EAR_LABELS) for side in SIDES},
            dict(described.get("malformations", {})),
            labels("head", HEAD),
            {side: labels(side, EAR) for side in SIDES},
            {name: to_named(names, labels(name, names)) for name, names in (sets or {}).items()},
            points("head", HEAD),
            {side: points(side, EAR) for side in SIDES},
            _one_of(described.get("split", "any"), ("any", "test")) == "test",
        )
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(
            f"{folder / DESCRIPTION} does not describe a case: {error}. Mend it, or save it again."
        ) from error


def _one_of(value: object, words: tuple[str, ...]) -> str:
    """A misspelt word must not let a predicted point, or a test case, train."""
    if (word := str(value).strip().lower()) not in words:
        raise ValueError(f"{value!r} is not one of {', '.join(words)}")
    return word


@lru_cache(maxsize=4)
def _read_scan(source: Path, _version: str) -> Volume:
    return read_scan(source)
