"""A batch's `index.html`: one sortable row and one picture for each ear."""

from collections.abc import Sequence
from pathlib import Path

from ..core.atomic import atomic_write
from ..core.errors import InputError
from ..export.pages import render
from ..export.thumbnail import THUMBNAIL
from ..storage.result_folder import REPORT
from .summary_table import Row

INDEX = "index.html"
OURS = b'<meta name="generator" content="InnerEar">'
COLUMNS = {
    "outcome": "Verdict",
    "score": "Score",
    "patterns": "Consistent with",
    "findings": "Findings",
    "hazards": "Take care",
    "cochlear_a": "A, mm",
    "resolution": "Resolution, mm",
    "corrected": "Corrected",
    "reason": "Reason",
}


def write_index(folder: Path, rows: Sequence[Row]) -> None:
    def shown(row: Row) -> Row:
        picture, has_result = f"{row['case']}/{row['side']}/{THUMBNAIL}", "model" in row
        words = {name: str(row.get(name) or "").replace("_", " ") for name in ("patterns", "hazards", "status")}
        return {
            **row,
            **words,
            "outcome": row.get("verdict") or words["status"],
            "picture": has_result and (folder / picture).exists() and picture,
            "has_report": has_result and (folder / str(row["case"]) / REPORT).exists(),
        }

    try:
        if (folder / INDEX).exists() and OURS not in (folder / INDEX).read_bytes():
            raise InputError(f"{folder / INDEX} was not written by InnerEar. Move it, or choose another folder.")
        page = render(INDEX, ("index.js",), rows=[*map(shown, rows)], columns=COLUMNS)
        with atomic_write(folder, [INDEX]) as draft:
            (draft / INDEX).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {folder / INDEX}: {error.strerror}. Free some space.") from error
