"""Writes a reviewed scan as a training case."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from ..catalogue.landmarks import SIDES, Side
from ..core.atomic import atomic_write
from ..core.codec import decode, encode
from ..core.errors import InputError
from ..core.tables import read_text
from ..records.corrections import OUTLINES, Corrections
from ..records.result import WORK_UP, Result
from ..records.review import GROUPS, Review, positions
from ..scan.images import write_image, write_scan
from ..scan.volume import Volume
from .corrected_result import calipers_and_findings
from .markups import write_points

EarLabel = Literal["unknown", "normal", "malformed"]
EAR_LABELS: tuple[EarLabel, ...] = get_args(EarLabel)
DESCRIPTION = "case.json"
FILES = ("ct.nrrd", *(f"{group}.mrk.json" for group in GROUPS), DESCRIPTION)  # the last marks a whole case


@dataclass(frozen=True)
class Labels:
    patient: str  # a pseudonym, the same for all scans of one person
    labelled_by: str
    ears: Mapping[Side, EarLabel]

    def __post_init__(self) -> None:
        if not self.patient.strip() or not self.labelled_by.strip():
            raise InputError("A training case needs a patient key, and the name of who labelled it. Give both.")
        if any(self.ears.get(side) not in EAR_LABELS for side in SIDES):
            raise InputError(f"Each ear of a training case must be one of: {', '.join(EAR_LABELS)}.")


def is_case(folder: Path) -> bool:
    return (folder / DESCRIPTION).exists()


def write_training_case(
    folder: Path, scan: Volume, reviews: Mapping[str, Review], labels: Labels, result: Result | None = None
) -> None:
    """Replaces the case in the folder, if it has one. What a user has added to its description stays.

    Args:
        folder: The case's own.
        scan: Saved as `ct.nrrd`.
        reviews: The landmarks of each group: "head", "right" and "left".
        labels: Who the patient is, and what the annotator found.
        result: The scan's, with its images and corrections. Its outlines and work-up go into the case.
    """
    earlier = _read_description(folder)
    malformations = earlier.get("malformations") or {}
    states = {group: {name: mark.state for name, mark in reviews[group].items()} for group in GROUPS}
    description = earlier | {
        **encode(labels),
        "malformations": {side: name for side, name in malformations.items() if labels.ears.get(side) == "malformed"},
        "points": (earlier.get("points") or {}) | states,
    }
    extras = dict(_ear_files(result)) if result else {}
    try:
        with atomic_write(folder, [*extras, *FILES]) as draft:
            for name, write in extras.items():
                write(draft / name)
            write_scan(draft / "ct.nrrd", scan)
            for group in GROUPS:
                write_points(draft / f"{group}.mrk.json", positions(reviews[group]))
            (draft / DESCRIPTION).write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot write the case to {folder}. Check the free space and permissions.") from error


def _ear_files(result: Result) -> Iterator[tuple[str, Callable[[Path], object]]]:
    """An outline that no one has corrected gets a name that training passes over."""

    def as_json(value: object) -> Callable[[Path], object]:
        return lambda path: path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")

    for side, ear in result.ears.items():
        own = ear.corrections or Corrections()
        for name in OUTLINES:
            if (image := ear.outline(name)) is not None:
                yield (
                    f"{side}_{name}{'.predicted' * (name not in own.outlines)}.seg.nrrd",
                    partial(write_image, image=image),
                )
        if own.calipers or own.dismissed:
            yield f"{side}_corrections.json", as_json(calipers_and_findings(own))
        if ear.measurements:
            yield f"{side}_work_up.json", as_json({name: getattr(ear, name) for name in WORK_UP})


def _read_description(folder: Path) -> dict[str, Any]:
    if not is_case(folder):
        return {}
    try:
        description = decode(dict[str, Any], json.loads(read_text(folder / DESCRIPTION)))
        for key in ("malformations", "points"):
            decode(dict[str, Any] | None, description.get(key))
    except ValueError as error:
        raise InputError(f"{folder / DESCRIPTION} cannot be read: {error}. Mend it, or delete it.") from error
    return description
