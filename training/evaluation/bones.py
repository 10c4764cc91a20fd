"""Trials on whole segmented temporal bones, rendered as CT. They set the simulator's shapes, but train nothing."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from innerear.catalogue.landmarks import Side
from innerear.catalogue.structures import Structure
from innerear.scan.images import read_image
from innerear.scan.volume import AIR, Volume
from innerear.simulate.cases import Case
from innerear.simulate.scanner import Scanner

from ..synthesis.alterations import rescan
from .trials import Subject, Trial

BONES = "real bones, rendered at 0.4 mm"
SCANNER = Scanner(0.4, 0.4, blur=0.25, noise=70)
SOFT_TISSUE, BONE, CAPSULE = 40, 1500, 2000  # HU
CAPSULE_REACH, LARGEST_CELL = 2.0, 3.0  # mm; the second is a radius
TRUTHS = {
    "facial_nerve": Structure.FACIAL_CANAL,
    "malleus": Structure.MALLEUS,
    "incus": Structure.INCUS,
    "ica": Structure.CAROTID,
    "eac": Structure.EXTERNAL_CANAL,
}


def bone_trials(data: Path, model: Path) -> Iterator[Trial]:
    """From `temporal_bones/` in the data folder, where it has them. A left bone's name begins with L."""
    for path in sorted(data.glob("temporal_bones/*.nrrd")):
        side: Side = "left" if path.name.startswith("L") else "right"
        yield Trial(BONES, path.stem, path.stem, partial(_rendered, path, side), {side: "normal"}, model)


def _rendered(path: Path, side: Side) -> Subject:
    names = {name: int(value) for value, name in json.loads(path.with_name("labels.json").read_bytes()).items()}
    labels = read_image(path)

    def mask(*wanted: str) -> np.ndarray:
        return np.isin(labels.voxels, [names[name] for name in wanted])

    def near(region: np.ndarray, reach: float) -> np.ndarray:
        return ndimage.distance_transform_edt(~region, labels.spacing[::-1]) < reach

    # Air and soft tissue share a label. What the labelled tissue encloses is taken for air.
    is_enclosed = ~near(~near(labels.voxels > 0, LARGEST_CELL), LARGEST_CELL + 0.5)
    greys = np.where((mask("unlabelled") & is_enclosed) | mask("eac"), AIR, SOFT_TISSUE).astype(np.float32)
    greys[mask("bone", "malleus", "incus", "stapes")] = BONE
    greys[mask("bone") & near(mask("bony_labyrinth"), CAPSULE_REACH)] = CAPSULE
    corners, rng = labels.corners(), np.random.default_rng(0)
    field = np.array([corners.min(axis=0) + 0.5, corners.max(axis=0) - 0.5])
    scan = rescan(Case(Volume(greys, labels.affine), corners, {}), lambda p: p, SCANNER, field, rng).scan
    truth = np.select([mask(name) for name in TRUTHS], list(TRUTHS.values())).astype(np.uint8)
    return Subject(scan, anatomy={side: replace(labels, voxels=truth)})
