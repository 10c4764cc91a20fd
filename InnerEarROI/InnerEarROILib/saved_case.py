"""What an earlier training case of a scan holds, so that saving the scan again loses none of it."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from innerear.catalogue.landmarks import Side, to_named
from innerear.core.codec import decode
from innerear.core.errors import InputError
from innerear.records.review import GROUPS, State
from innerear.scan.read import read_scan
from innerear.storage.markups import read_points
from innerear.storage.training_case import DESCRIPTION, EarLabel, is_case
from InnerEarLib import landmarks, parts
from InnerEarLib.coordinates import local_volume, to_world


@dataclass(frozen=True)
class Description:
    patient: str = ""
    ears: dict[Side, EarLabel] = field(default_factory=dict)
    points: dict[str, dict[str, State]] = field(default_factory=dict)


def read_description(folder: Path) -> Description:
    """Empty if the folder holds no case."""
    if not is_case(folder):
        return Description()
    try:
        return decode(Description, json.loads((folder / DESCRIPTION).read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / DESCRIPTION} cannot be read: {error}. Mend it, or delete it.") from error


def restore_reviewed_points(scan: parts.Scan, folder: Path) -> None:
    """Gives the scan the case's reviewed points, apart from those that have been reviewed in the scene."""
    states, saved_scan = read_description(folder).points, None
    for group, names in GROUPS.items():
        review, saved = landmarks.read(scan, group), states.get(group, {})
        reviewed_in_case = [name for name in names if saved.get(name, "predicted") != "predicted"]
        if wanted := [name for name in reviewed_in_case if not review[name].reviewed]:
            points = read_points(folder / f"{group}.mrk.json", names)
            saved_scan = saved_scan or read_scan(folder / "ct.nrrd").right_handed()
            if np.array_equal(saved_scan.size, local_volume(scan).size):
                points = to_world(scan, saved_scan.to_index(points))  # the scan may have been moved since
            places = to_named(names, points)
            restored = {name: replace(review[name], state=saved[name], position=places[name]) for name in wanted}
            landmarks.write(scan, group, review | restored)
