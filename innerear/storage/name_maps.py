"""Other people's landmark labels, as our names."""

import os
import re
from pathlib import Path

from ..catalogue.landmarks import HEAD
from ..core.errors import InputError
from ..core.tables import read_table

NameMap = dict[str, str | None]  # by plain label; None drops the point

# The annotations of Radutoiu et al. number each side's five landmarks and its eye, then the nasion.
_ROI_PAPER = (*HEAD[:5], None, *HEAD[5:10], None, HEAD[10])
SHIPPED_MAPS: dict[str, NameMap] = {"roi-paper": {f"f_{number}": name for number, name in enumerate(_ROI_PAPER, 1)}}


def plain_name(label: str) -> str:
    """Letter case does not matter, and a space or hyphen is an underscore."""
    return re.sub(r"[\s-]+", "_", label.strip().lower())


def load_name_map(source: str | os.PathLike[str]) -> NameMap:
    """A shipped map by its name, or a CSV file with the columns `label` and `landmark`."""
    if source in SHIPPED_MAPS:
        return SHIPPED_MAPS[str(source)]
    rows = read_table(Path(source), ["label"])
    if not any("landmark" in row for row in rows.values()):
        raise InputError(f"{source} has no column named 'landmark'. Put our name for each label there.")
    names: NameMap = {}
    for line, row in rows.items():
        if (label := plain_name(row.get("label", ""))) in names:
            raise InputError(f"{source}, line {line}, repeats the label {row.get('label', '')!r}. Keep one of them.")
        names[label] = plain_name(row.get("landmark", "")) or None
    return names
