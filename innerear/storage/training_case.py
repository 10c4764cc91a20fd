"""Writes a reviewed scan as a training case."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, get_args

from ..catalogue.landmarks import SIDES, Side
from ..core.atomic import atomic_write
from ..core.errors import InputError
from ..records.review import GROUPS, Review, positions
from ..scan.images import write_scan
from ..scan.volume import Volume
from .markups import write_points

EarLabel = Literal["unknown", "normal", "malformed"]
EAR_LABELS: tuple[EarLabel, ...] = get_args(EarLabel)
DESCRIPTION = "case.json"
FILES = ("ct.nrrd", *(f"{group}.mrk.json" for group in GROUPS), DESCRIPTION)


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


def write_training_case(folder: Path, scan: Volume, reviews: Mapping[str, Review], labels: Labels) -> None:
    """Replaces a case in the folder once the new one is all on disk. The description comes last: it marks it whole."""
    description = {
        **asdict(labels),
        "malformations": {},
        "points": {group: {name: mark.state for name, mark in reviews[group].items()} for group in GROUPS},
    }
    try:
        with atomic_write(folder, FILES) as draft:
            write_scan(draft / "ct.nrrd", scan)
            for group in GROUPS:
                write_points(draft / f"{group}.mrk.json", positions(reviews[group]))
            (draft / DESCRIPTION).write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
            (folder / DESCRIPTION).unlink(missing_ok=True)
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot write the case to {folder}. Check the free space and permissions.") from error
