"""A batch's `summary.csv`: one row per ear."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..catalogue.landmarks import Side
from ..catalogue.measurements import QUANTITIES
from ..core.atomic import atomic_write
from ..core.errors import InputError
from ..core.tables import write_table
from ..records.result import Result

TABLE = "summary.csv"
Row = dict[str, object]
_EAR_COLUMNS = (
    "status",
    "verdict",
    "score",
    "threshold",
    "decided_by",
    "findings",
    "reason",
    "not_excluded",
    "resolution",
    "series",
    "patterns",
)
_IN_EVERY_TABLE = ("case", "side", "status", "verdict", "decided_by", "not_excluded", "model")  # of any release
_SCORE_COLUMN = re.compile(r"[DUC]_(set_[ab]|labyrinth)|A")


def result_rows(case: str, result: Result) -> list[Row]:
    rows: list[Row] = []
    for side, ear in result.ears.items():
        row: Row = {"case": case, "side": side, **{name: getattr(ear, name) for name in _EAR_COLUMNS}}
        row |= {"not_excluded": ", ".join(ear.not_excluded), "model": result.model["name"]}
        decisive = ear.decisive_findings
        row |= {"decided_by": ", ".join(ear.decided_by), "findings": "; ".join(decisive)}
        row["patterns"] = ", ".join(each["name"] for each in ear.patterns or [])
        for name, score in ear.scores.items():
            row |= {f"{name}_{key}": each for key, each in score.items()} if isinstance(score, dict) else {name: score}
        row.pop("innerear", None)  # the same as `score`
        rows.append(row | {name: measurement["value"] for name, measurement in ear.measurements.items()})
    return rows


def rows_without_result(case: str, sides: Sequence[Side], status: str, reason: str | None = None) -> list[Row]:
    return [{"case": case, "side": side, "status": status, "reason": reason} for side in sides]


def write_summary(folder: Path, cases: Iterable[list[Row]]) -> None:
    """Replaces the folder's table by the rows of these cases."""
    rows = [row for case in cases for row in case]
    columns = list(dict.fromkeys(["case", "side", *_EAR_COLUMNS, "model", *(column for row in rows for column in row)]))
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
    added = [name for name in header if name not in (*columns, *QUANTITIES) and not _SCORE_COLUMN.fullmatch(name)]
    if added or not set(_IN_EVERY_TABLE) <= set(header):
        raise InputError(f"{table} has columns that InnerEar did not write. Move it, or choose another folder.")
