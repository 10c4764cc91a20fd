"""CSV files as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TextIO

from .errors import InputError

DELIMITERS = ",;\t"
# What a spreadsheet would take for a formula, a number or a date. A version such as 0.2.0 is none of these.
_LOOKS_COMPUTED = re.compile(r"\s*[=+\-@].*|[\t\r].*|(?!0\.\d+\.\d+$)\d[\d\s.,:/eE+\-]*%?", re.DOTALL)


def read_text(path: Path) -> str:
    """A user's UTF-8 file, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8; spreadsheets call that 'CSV UTF-8'.") from error


def read_table(path: Path, key: Collection[str]) -> dict[int, dict[str, str]]:
    """The rows that are not empty, by line number, with column names in lower case.

    Args:
        path: A UTF-8 file with commas, semicolons or tabs. The delimiter is the one that gives the widest header.
        key: Column names in lower case. The header is the first row that has one of them.
    """
    text = read_text(path)
    try:
        readings = [_rows(text, delimiter, key) for delimiter in DELIMITERS]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}. Save it again from the spreadsheet.") from error
    header, rows = max(readings, key=lambda reading: len(reading[0]))
    if not header:
        raise InputError(f"{path} has no column named {next(iter(key))!r}. Name the columns in its first row.")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}. Keep one of them.")
    for line, cells in rows.items():
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}, has more cells than the header. Put quotes around its text.")
    return {line: dict(zip(header, cells, strict=False)) for line, cells in rows.items()}


def _rows(text: str, delimiter: str, key: Collection[str]) -> tuple[list[str], dict[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    names = ([cell.strip().lower() for cell in cells] for cells in reader)
    header = next((row for row in names if any(name in key for name in row)), [])
    rows = ((reader.line_num, [_unescaped(cell.strip()) for cell in cells]) for cells in reader)
    return header, {line: cells for line, cells in rows if any(cells)}


def write_table(file: TextIO, columns: Sequence[str], rows: Iterable[dict[str, object]]) -> None:
    """Text that a spreadsheet would compute or convert gets a leading apostrophe."""
    writer = csv.DictWriter(file, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({column: _escaped(cell) for column, cell in row.items()})


def _escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _LOOKS_COMPUTED.fullmatch(cell) else cell


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _LOOKS_COMPUTED.fullmatch(cell[1:]) else cell
