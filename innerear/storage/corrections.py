"""The landmarks that a person has corrected, as files beside a result."""

import json
from collections.abc import Mapping
from pathlib import Path

from ..catalogue.landmarks import SIDES, to_named
from ..core.atomic import atomic_write
from ..core.codec import encode
from ..core.errors import InputError
from ..records.review import GROUPS, Mark, Review, from_plain, positions
from .markups import read_points, write_points

CORRECTED = {"head": "head.corrected.mrk.json"} | {side: f"{side}/landmarks.corrected.mrk.json" for side in SIDES}


def states_file(corrected: Path) -> Path:
    """A markups file cannot say which of its points were confirmed, so this file lies beside it."""
    return corrected.with_name(corrected.name.replace(".mrk.", ".states."))


def read_corrections(folder: Path, group: str, uncorrected: Review | None = None) -> Review | None:
    """The saved review of one group of landmarks; None if there is none for the scan of the folder's result.

    Args:
        folder: A result folder.
        group: "head", "right" or "left".
        uncorrected: The result's own landmarks. Where the states file is missing, the points that differ from
            these count as moved; without them, every point does.
    """
    file = folder / CORRECTED[group]
    if not file.exists():
        return None
    review = uncorrected or dict.fromkeys(GROUPS[group], Mark())
    if (states := states_file(file)).exists():
        try:
            review = from_plain(json.loads(states.read_bytes()), group)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {states}. Restore it, or delete it to keep only the positions.") from error
    # The markups file has the last word, since it can be edited on its own.
    points = to_named(GROUPS[group], read_points(file, GROUPS[group]))
    return {name: mark.placed(points[name]) for name, mark in review.items()}


def write_corrections(folder: Path, reviews: Mapping[str, Review]) -> list[Path]:
    """Saves all the given groups or none, and returns their markups files. Other groups' files stay.

    Args:
        folder: A result folder.
        reviews: By group: "head", "right" or "left".
    """
    files = {group: Path(CORRECTED[group]) for group in reviews}
    names = [str(each) for file in files.values() for each in (states_file(file), file)]
    try:
        with atomic_write(folder, names) as draft:
            for group, file in files.items():
                (draft / file).parent.mkdir(exist_ok=True)
                write_points(draft / file, positions(reviews[group]))
                states = json.dumps(encode(reviews[group]), indent=1)
                states_file(draft / file).write_text(states + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return [folder / file for file in files.values()]
