"""A batch's `summary.csv`: one row per ear."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..catalogue.hazards import HAZARDS
from ..catalogue.landmarks import Side
from ..catalogue.measurements import QUANTITIES
from ..core.atomic import atomic_write
from ..core.errors import InputError
from ..core.tables import write_table
from ..records.result import Ear, Result

TABLE = "summary.csv"
Row = dict[str, object]
_OWN_VALUES = ("status", "verdict", "score", "threshold", "reason", "resolution", "series")
_COLUMNS = (
    *("case", "side", "status", "verdict", "score", "threshold", "decided_by", "findings", "reason", "not_excluded"),
    *("resolution", "series", "patterns", "model", "borderline", "absent", "hazards", "open_length"),
    *("first_turn_length", "added_calipers", "corrected", "version", "model_checksum"),
)
_IN_EVERY_TABLE = ("case", "side", "status", "verdict", "decided_by", "not_excluded", "model")  # of any release
_SCORE_COLUMN = re.compile(r"[DUC]_(set_[ab]|labyrinth)|A")


def result_rows(case: str, result: Result) -> list[Row]:
    made = {
        "model": result.model["name"],
        "model_checksum": result.model["checksum"],
        "version": result.versions["innerear"],
    }
    return [
        {"case": case, "side": side, **made, "corrected": "yes" if result.is_corrected(side) else "no", **_values(ear)}
        for side, ear in result.ears.items()
    ]


def _values(ear: Ear) -> Row:
    states = {name: each["state"] for name, each in (ear.surgical or {}).items()}
    lists: dict[str, Sequence[str]] = {
        "decided_by": ear.decided_by,
        "not_excluded": ear.not_excluded,
        "patterns": [each["name"] for each in ear.patterns or []],
        "borderline": [each["about"] for each in ear.findings if not each["decisive"]],
        "absent": ear.missing,
        "hazards": [name for name, state in states.items() if state == "present"],
        "added_calipers": [f"{n} {each['value']} mm" for n, each in ear.measurements.items() if n not in QUANTITIES],
    }
    row: Row = {name: getattr(ear, name) for name in _OWN_VALUES} | {"findings": "; ".join(ear.decisive_findings)}
    row |= {name: ", ".join(each) for name, each in lists.items()}
    if path := ear.insertion:
        lengths = dict(zip(path["angle"], path["wall_length"], strict=True))
        row |= {"open_length": path["open_length"], "first_turn_length": lengths.get(360)}
    for name, score in ear.scores.items():
        row |= {f"{name}_{key}": each for key, each in score.items()} if isinstance(score, dict) else {name: score}
    row.pop("innerear", None)  # the same as `score`
    return row | {name: each["value"] for name, each in ear.measurements.items() if name in QUANTITIES} | states


def rows_without_result(case: str, sides: Sequence[Side], status: str, reason: str | None = None) -> list[Row]:
    return [{"case": case, "side": side, "status": status, "reason": reason} for side in sides]


def write_summary(folder: Path, rows: Sequence[Row]) -> None:
    """Replaces the folder's table."""
    columns = list(dict.fromkeys([*_COLUMNS, *(column for row in rows for column in row)]))
    try:
        _check_replaceable(folder / TABLE, columns)
        # Without the byte-order mark, Excel garbles names that are not ASCII.
        with (
            atomic_write(folder, [TABLE]) as draft,
            (draft / TABLE).open("w", encoding="utf-8-sig", newline="") as file,
        ):
            write_table(file, columns, rows)
    except OSError as error:
        raise InputError(
            f"Cannot write {folder / TABLE}: {error.strerror}. Free some space or close it, then run this again."
        ) from error


def _check_replaceable(table: Path, columns: Sequence[str]) -> None:
    """Refuses a user's own table, and one of ours to which a user has added a column."""
    if not table.exists():
        return
    with table.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline().rstrip("\n").split(",")
    added = [
        name for name in header if name not in (*columns, *QUANTITIES, *HAZARDS) and not _SCORE_COLUMN.fullmatch(name)
    ]
    if added or not set(_IN_EVERY_TABLE) <= set(header):
        raise InputError(f"{table} has columns that InnerEar did not write. Move it, or choose another folder.")
