"""Writes files so that a kill or a full disk leaves the earlier ones whole."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

UNFINISHED = ".unfinished"


@contextmanager
def atomic_write(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """Gives a folder to write the named files in. Once all are there, they move into `folder`, in that order."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=folder) as draft:
        yield Path(draft)
        for name in names:
            Path(draft, name).replace(folder / name)
