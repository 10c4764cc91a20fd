"""Simulated scans together with the true position of every landmark."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..catalogue.landmarks import EAR, HEAD, SIDES, Side, temporal_bone_rows, to_named
from ..catalogue.malformations import Malformation
from ..core.geometry import affine_of, rotation, transform
from ..scan.images import write_image
from ..scan.volume import Volume
from ..storage.markups import write_points
from ..storage.result_folder import check_free
from ..storage.training_case import DESCRIPTION, FILES
from . import Age, Field, Protocol
from .anatomy import Anatomy
from .head import draw_head
from .scanner import Scanner, acquire, draw_scanner

WHOLE_HEAD = np.array([(-92.0, -122.0, -55.0), (92.0, 105.0, 75.0)])
MAX_VOXELS = 7e7  # limits memory: over a large field, a fine protocol gets larger voxels


@dataclass(frozen=True)
class Case:
    scan: Volume
    head: np.ndarray  # in the order of HEAD
    ears: dict[Side, np.ndarray]  # in the order of EAR


def simulate_head(
    seed: int,
    malformations: Mapping[Side, Malformation] | None = None,
    scanner: Scanner = Scanner(),  # noqa: B008
    field: np.ndarray = WHOLE_HEAD,
) -> Case:
    """A scan of a random head, with its true landmarks.

    Args:
        seed: Decides the person, the pose and the noise.
        malformations: The malformation of each side that has one.
        scanner: The voxel size, kernel and noise.
        field: Two opposite corners of the field of view, in LPS millimetres.
    """
    return scan_case(posed_head(seed, malformations), scanner, field, np.random.default_rng([seed, 2]))


def posed_head(
    seed: int,
    malformations: Mapping[Side, Malformation] | None = None,
    *,
    age: Age | None = None,
    severity: float | None = None,
) -> Anatomy:
    """A random head, turned by a few degrees as a patient's is. The arguments are those of `draw_head`."""
    turn = np.random.default_rng([seed, 1]).normal(size=3) * (8, 4, 4)
    return draw_head(seed, malformations, age=age, severity=severity).warped(
        partial(transform, affine_of(rotation(turn)))
    )


def scan_case(head: Anatomy, scanner: Scanner, field: np.ndarray, rng: np.random.Generator) -> Case:
    """The scan that `acquire` makes of the head, with its landmarks. Absent ones are NaN."""
    ears = {side: head.points(f"{side}_{name}" for name in EAR) for side in SIDES}
    return Case(acquire(head, scanner, field, rng), head.points(HEAD), ears)


def labyrinth_centre(head: np.ndarray, side: Side) -> np.ndarray:
    """The approximate centre of one labyrinth. `head` holds the landmarks in the order of HEAD."""
    apex, _, _, peak = head[temporal_bone_rows(side)]
    return (apex + peak) / 2 + (0, 1.8, -2.3)


def ear_field(head: np.ndarray, side: Side, width: float, rng: np.random.Generator) -> np.ndarray:
    """The corners of a cube of `width` mm around one ear, randomly off centre."""
    slack = (width - 29) / 4
    return labyrinth_centre(head, side) + rng.uniform(-slack, slack, 3) + np.array([[-width], [width]]) / 2


def slab_field(head: np.ndarray) -> np.ndarray:
    """The corners of a temporal-bone protocol's field: both ears, no nasion, and often no condyles."""
    heights = [labyrinth_centre(head, side)[2] for side in SIDES]
    return np.array([(-75, -40, min(heights) - 12), (75, 50, max(heights) + 13)])


def write_case(
    folder: Path,
    seed: int,
    malformations: Mapping[Side, Malformation],
    *,
    overwrite: bool,
    severity: float | None = None,
    age: Age | None = None,
    protocol: Protocol | None = None,
    field: Field = "head",
) -> None:
    """Simulates a head and saves it as a training case. Landmarks outside the field are undefined.

    Args:
        folder: Where the case's files go.
        seed: Decides all that is not given.
        malformations: The malformation of each side that has one.
        overwrite: Replaces a case in the folder.
        severity: From 0, the mildest ear of its class, to 1.
        age: "infant", "child" or "adult".
        protocol: Gives a random scanner of that kind instead of the default one.
        field: The whole "head", a "slab" through both ears, or a cube around the "right" or "left" one.
    """
    check_free(folder, overwrite, FILES)
    head, rng = posed_head(seed, malformations, age=age, severity=severity), np.random.default_rng([seed, 2])
    points = head.points(HEAD)
    box = (
        WHOLE_HEAD if field == "head" else slab_field(points) if field == "slab" else ear_field(points, field, 40, rng)
    )
    finest = (np.ptp(box, axis=0).prod() / MAX_VOXELS) ** (1 / 3)
    case = scan_case(head, draw_scanner(rng, protocol, finest) if protocol else Scanner(), box, rng)
    folder.mkdir(parents=True, exist_ok=True)
    write_image(folder / "ct.nrrd", case.scan.to_image())
    write_points(folder / "head.mrk.json", to_named(HEAD, case.scan.only_inside(case.head)))
    for side in SIDES:
        write_points(folder / f"{side}.mrk.json", to_named(EAR, case.scan.only_inside(case.ears[side])))
    description = {
        "patient": f"simulated-{seed}",
        "labelled_by": "simulator",
        "ears": {side: "malformed" if side in malformations else "normal" for side in SIDES},
        "malformations": dict(malformations),
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
