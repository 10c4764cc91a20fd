"""A batch's `summary.csv`: one row per ear."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..catalogue.landmarks import Side
from ..core.errors import InputError
from ..core.tables import write_table
from ..records.result import Result

TABLE = "summary.csv"
Row = dict[str, object]
_PLAIN = (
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
)


def result_rows(case: str, result: Result) -> list[Row]:
    rows: list[Row] = []
    for side, ear in result.ears.items():
        row: Row = {"case": case, "side": side, **{name: getattr(ear, name) for name in _PLAIN}}
        row |= {"not_excluded": ", ".join(ear.not_excluded), "model": result.model["name"]}
        decisive = ear.decisive_findings
        row |= {"decided_by": ", ".join(ear.decided_by), "findings": "; ".join(decisive)}
        for name, score in ear.scores.items():
            row |= {f"{name}_{key}": each for key, each in score.items()} if isinstance(score, dict) else {name: score}
        row.pop("innerear", None)  # the same as `score`
        rows.append(row | {name: measurement["value"] for name, measurement in ear.measurements.items()})
    return rows


def rows_without_result(case: str, sides: Sequence[Side], status: str, reason: str | None = None) -> list[Row]:
    return [{"case": case, "side": side, "status": status, "reason": reason} for side in sides]


def write_summary(folder: Path, cases: Iterable[list[Row]]) -> None:
    rows = [row for case in cases for row in case]
    columns = list(dict.fromkeys(["case", "side", *_PLAIN, "model", *(column for row in rows for column in row)]))
    unfinished = folder / f".{TABLE}"
    try:
        # Without the byte-order mark, Excel garbles names that are not ASCII.
        with unfinished.open("w", encoding="utf-8-sig", newline="") as file:
            write_table(file, columns, rows)
        unfinished.replace(folder / TABLE)
    except OSError as error:
        raise InputError(
            f"Cannot write {folder / TABLE}: {error.strerror}. Free some space or close it, then run this again."
        ) from error
