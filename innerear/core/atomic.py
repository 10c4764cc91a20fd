"""Replaces a set of files as one, so that a kill, a full disk or a locked file loses neither the old nor the new."""

import json
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .digests import digest
from .termination import unwind_on_sigterm

UNFINISHED = ".unfinished"
# What an unfinished folder holds: the new files, the files that they replace, and the list of both.
_NEW, _OLD, _JOURNAL = "new", "old", "journal.json"


@contextmanager
def atomic_write(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """Gives a draft folder to write in. If the block ends without an error, the files move into `folder`.

    Args:
        folder: Where the files belong. If it is new, it appears with all of them at once.
        names: The files to replace, relative to `folder`. One that the draft lacks is removed. The last one leaves
            first and arrives last, so a folder that has it is whole.
    """
    # Not tempfile: on Windows its folders shut out all other users, and it retries for ever where it may not write.
    work = (folder if folder.exists() else folder.absolute().parent) / (_prefix(folder) + secrets.token_hex(4))
    with unwind_on_sigterm():
        try:
            (work / _NEW).mkdir(parents=True)
            yield work / _NEW
            _commit(work, folder, list(dict.fromkeys(names)))
        finally:
            _undo(work, folder)


def recover(folder: Path) -> None:
    """Undoes the writes to `folder` that a kill cut short. No other process may be writing to it."""
    for place in (folder, folder.absolute().parent):
        for work in place.glob(f"{_prefix(folder)}*"):
            _undo(work, folder)


def _prefix(folder: Path) -> str:
    return f"{UNFINISHED}-{digest(folder.resolve().name)[:6]}-"


def _commit(work: Path, folder: Path, names: list[str]) -> None:
    if not folder.exists():
        with suppress(OSError):  # another process has made the folder since
            (work / _NEW).rename(folder)
            return
    written = [name for name in names if (work / _NEW / name).exists()]
    if len(names) > len(written) or len(names) > 1:  # a single rename is atomic by itself
        (work / _JOURNAL).write_text(json.dumps([names, written]), encoding="utf-8")
        for name in reversed(names):
            if (folder / name).is_file():
                _move(folder / name, work / _OLD / name)
    for name in written:
        _move(work / _NEW / name, folder / name)
    (work / _JOURNAL).unlink(missing_ok=True)


def _undo(work: Path, folder: Path) -> None:
    """Rolls back a commit that did not end, and removes the draft. If that fails, `recover` can try again."""
    try:
        names, written = json.loads((work / _JOURNAL).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):  # the commit is complete, or had moved nothing yet
        names, written = [], []
    for name in reversed(written):
        if not (work / _NEW / name).exists() and (folder / name).exists():
            _move(folder / name, work / _NEW / name)
    for name in names:
        if (work / _OLD / name).exists():
            _move(work / _OLD / name, folder / name)
    shutil.rmtree(work, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
