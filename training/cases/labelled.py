"""Labelled scans on disk: one folder per case, in the layout that Slicer's "Save as training case" writes."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from innerear.anatomy.label_images import labels_of
from innerear.catalogue.landmarks import EAR, HEAD, SIDES, NamedPoints, Point, Side, located_sides, rows, to_named
from innerear.catalogue.structures import LABYRINTH
from innerear.core.digests import digest
from innerear.core.errors import InputError
from innerear.core.geometry import present, transform
from innerear.records.corrections import Corrections
from innerear.scan.images import load_image, read_image
from innerear.scan.intensity import STATED, to_hounsfield
from innerear.scan.read import read_scan
from innerear.scan.series import files_under
from innerear.scan.volume import Volume
from innerear.simulate.cases import Case
from innerear.storage.corrected_result import read_calipers_and_findings
from innerear.storage.markups import read_points
from innerear.storage.training_case import DESCRIPTION

from .description import Description, read_description

# A landmark may lie this many mm outside the scan. Its agent then learns to point outside.
BEYOND_FIELD = 12.0
SCAN_NAMES = ("ct.nrrd", "dicom")
SPECIMENS, SCANNED = "specimens", "scanned.nrrd"
LEAST_EAR_POINTS = 8  # that a crop needs, to be laid into a head
VESTIBULAR = ("vestibule", "lateral_canal", "superior_canal", "posterior_canal", "common_crus")
COCHLEAR = ("basal_turn_inferior", "modiolus", "middle_turn", "round_window_anterior", "round_window_posterior")
# The project's own labels for the public scans, found by the name of the case's folder.
OWN_LABELS = Path(__file__).parents[1] / "labels"

SetLabels = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class LabelledCase:
    folder: Path
    patient: str
    simulated: bool
    ear_labels: dict[Side, str]  # normal, malformed or unknown
    malformations: dict[Side, str]  # their names, where the case gives them
    head: np.ndarray  # confirmed or moved landmarks; NaN for the others, here and in `ears`
    ears: dict[Side, np.ndarray]
    sets: dict[str, NamedPoints]  # a user's own landmarks, by set and label
    # These also hold the predicted landmarks, which are good enough to locate an ear but not to train on.
    approximate_head: np.ndarray
    approximate_ears: dict[Side, np.ndarray]
    test_only: bool
    has_head: bool = True  # False for a crop of the labyrinth alone
    one_label: bool = False  # its outline does not tell the cochlea from the vestibule
    rough_outline: bool = False  # too rough to train on

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def key(self) -> str:
        return patient_key(self.patient)

    @property
    def source(self) -> Path:
        """The scan in the case's folder. A case can also be a bare scan file or DICOM folder."""
        return next((path for name in SCAN_NAMES if (path := self.folder / name).exists()), self.folder)

    @property
    def located_ears(self) -> list[Side]:
        if self.has_head:
            return located_sides(self.approximate_head)
        return [side for side in SIDES if present(self.approximate_ears[side]).sum() >= LEAST_EAR_POINTS]

    @property
    def normal_ears(self) -> list[Side]:
        return [side for side in self.located_ears if self.ear_labels[side] == "normal"]

    @property
    def labelled_normal_ears(self) -> list[Side]:
        return [side for side in self.normal_ears if present(self.ears[side]).any()]

    @property
    def outlined_ears(self) -> list[Side]:
        return [side for side in self.located_ears if self._outline_file(side)]

    @property
    def ears_with_anatomy(self) -> list[Side]:
        return [side for side in self.located_ears if self.has_head and self._anatomy_file(side).exists()]

    @property
    def points(self) -> dict[str, dict[str, Point]]:
        """The labels that may train, by group and name."""
        groups = {"head": to_named(HEAD, self.head)} | {str(side): to_named(EAR, self.ears[side]) for side in SIDES}
        return {group: {k: p for k, p in named.items() if p} for group, named in (groups | self.sets).items()}

    @property
    def version(self) -> str:
        """Changes when any of the case's files does."""
        files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files_under(self.folder)]
        return digest(self.name, self.patient, self.ear_labels, self.points, files)

    def label(self, side: Side) -> str:
        return (
            self.malformations.get(side, "malformed") if self.ear_labels[side] == "malformed" else self.ear_labels[side]
        )

    def load(self) -> Case:
        """The scan in HU, with the approximate landmarks. A crop has no brain to calibrate on, and must state HU."""
        stored = _read_scan(self.source, self.version)
        scan = to_hounsfield(stored, self.approximate_head) if self.has_head else STATED.apply(stored)
        return Case(scan, self.approximate_head, self.approximate_ears)

    def scanned_mask(self, scan: Volume) -> np.ndarray:
        """Which of the scan's voxels were really scanned: all, unless the case has a mask."""
        if not (path := self.folder / SCANNED).exists():
            return np.ones(scan.voxels.shape, dtype=bool)
        return read_image(path).resample(scan.affine, scan.voxels.shape, outside=0).voxels > 0.5

    def labyrinth(self, side: Side) -> Volume | None:
        """Its outline, if the case has one: 1 is the cochlea, 2 the vestibule and canals."""
        if not (path := self._outline_file(side)):
            return None
        outline = _read_labels(path)
        if self.one_label:
            return _split(outline, self.approximate_ears[side])
        if not set(np.unique(outline.voxels)) <= {0, *LABYRINTH}:
            raise InputError(f"{path} holds other values than 1 for the cochlea and 2 for the rest. Export it again.")
        return outline

    def anatomy(self, side: Side) -> Volume:
        """The outlines of the structures around the labyrinth, with the values of `Structure`."""
        return _read_labels(self._anatomy_file(side))

    def corrections(self, side: Side) -> Corrections:
        """The calipers that a person has placed, and the findings that they have dismissed."""
        path = self.folder / f"{side}_corrections.json"
        return read_calipers_and_findings(path) if path.exists() else Corrections()

    def _anatomy_file(self, side: Side) -> Path:
        return self.folder / f"{side}_anatomy.seg.nrrd"

    def _outline_file(self, side: Side) -> Path | None:
        stems = [f"{side}_labyrinth", *["labyrinth"] * (self.located_ears == [side])]
        paths = (self.folder / f"{stem}{ending}" for stem in stems for ending in (".nrrd", ".seg.nrrd"))
        return next((path for path in paths if path.exists()), None)


def patient_key(patient: str) -> str:
    """A digest of the patient's pseudonym. Bundles list only these, since they may be given to others."""
    return digest(patient.casefold())[:12]


def case_folders(data: Path) -> list[Path]:
    """Each folder in `data`, or in its `heads` and `specimens`, that holds a CT."""
    roots = [data / name for name in ("heads", SPECIMENS) if (data / name).is_dir()] or [data]
    return sorted({path.parent for root in roots for name in SCAN_NAMES for path in root.glob(f"[!.]*/{name}")})


def find_cases(data: Path, sets: SetLabels | None = None) -> dict[str, LabelledCase]:
    """All training cases, by the names of their folders.

    Args:
        data: The folder of cases.
        sets: As for `read_case`.
    """
    if not (folders := case_folders(data)):
        raise InputError(f"{data} holds no cases. Give a folder whose subfolders each have a ct.nrrd.")
    return {folder.name: read_case(folder, sets) for folder in folders}


def read_case(folder: Path, sets: SetLabels | None = None) -> LabelledCase:
    """Reads a case's labels. Its scan is read only by `load`.

    Args:
        folder: The case's folder.
        sets: The labels of each of the user's own landmark sets, by the set's name.
    """

    def find(name: str) -> Path | None:
        own = OWN_LABELS / SPECIMENS if folder.parent.name == SPECIMENS else OWN_LABELS
        return next((path for path in (folder / name, own / folder.name / name) if path.exists()), None)

    def points(group: str, names: tuple[str, ...]) -> np.ndarray:
        path = find(f"{group}.mrk.json")
        return read_points(path, names) if path else np.full((len(names), 3), np.nan)

    def checked_points(group: str, names: tuple[str, ...]) -> np.ndarray:
        states = described.points.get(group, {})
        unchecked = [states.get(name) in ("predicted", "not_visible") for name in names]
        return np.where(np.array(unchecked)[:, None], np.nan, points(group, names))

    described = read_description(path) if (path := find(DESCRIPTION)) else Description()
    return LabelledCase(
        folder,
        patient=(folder.name if described.patient is None else described.patient).strip(),
        simulated=described.labelled_by == "simulator",
        ear_labels={side: described.ears.get(side, "unknown") for side in SIDES},
        malformations={side: described.malformations[side] for side in SIDES if side in described.malformations},
        head=checked_points("head", HEAD),
        ears={side: checked_points(side, EAR) for side in SIDES},
        sets={name: to_named(names, checked_points(name, names)) for name, names in (sets or {}).items()},
        approximate_head=points("head", HEAD),
        approximate_ears={side: points(side, EAR) for side in SIDES},
        test_only=described.split == "test",
        has_head=described.field == "head",
        one_label=described.outline == "whole",
        rough_outline=described.outline == "rough",
    )


def _read_labels(path: Path) -> Volume:
    if not path.name.endswith(".seg.nrrd"):
        return read_image(path)
    try:
        return labels_of(load_image(path))
    except (InputError, RuntimeError) as error:
        raise InputError(f"{path}: {error if isinstance(error, InputError) else 'It cannot be read.'}") from error


def _split(outline: Volume, landmarks: np.ndarray) -> Volume:
    """One label into two: each voxel goes with its nearest landmark."""
    points = transform(outline.affine, np.argwhere(outline.voxels)[:, ::-1])
    cochlear, vestibular = (
        np.nanmin(cdist(points, landmarks[rows(EAR, names)]), axis=1) for names in (COCHLEAR, VESTIBULAR)
    )
    labels = np.zeros(outline.voxels.shape, dtype=np.uint8)
    labels[outline.voxels != 0] = np.where(cochlear < vestibular, *LABYRINTH)
    return Volume(labels, outline.affine)


@lru_cache(maxsize=4)
def _read_scan(source: Path, _version: str) -> Volume:
    return read_scan(source)
