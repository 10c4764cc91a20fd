"""Tables as Markdown."""

import re
from collections.abc import Iterator, Sequence

from tabulate import tabulate


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table whose columns also line up as plain text.

    Args:
        header: The columns' titles.
        rows: The cells, as Markdown.
    """
    return tabulate(rows, header, tablefmt="github", disable_numparse=True)


def escaped(text: str) -> str:
    """For names from users' files, which must not be read as Markdown or HTML."""
    return re.sub(r"([\\|<\[`*&])", r"\\\1", text)


def figure_table(header: Sequence[str], body: Sequence[Sequence[object]], digits: int = 2) -> Iterator[str]:
    """Of numbers and users' text. Nothing, if it has no rows."""

    def shown(cell: object) -> str:
        return f"{cell:.{digits}f}" if isinstance(cell, float) else escaped(str(cell))

    if body:
        yield markdown_table(header, [list(map(shown, row)) for row in body])
