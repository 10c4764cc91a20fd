"""Tables as Markdown."""

import re
from collections.abc import Sequence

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
