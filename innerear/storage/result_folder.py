"""Reads, moves and removes a result folder. Only the files that a result lists are ever replaced or removed."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from ..core.atomic import atomic_write
from ..core.errors import InputError, explain_out_of_memory
from ..records.result import Result
from ..scan.images import load_image
from .result_json import Contents, from_text, is_cut_short
from .stamps import STAMP, read_stamp

SUMMARY = "result.json"
REPORT = "report.html"
HEAD_POINTS = "head.mrk.json"
SET_POINTS = "landmark_sets.mrk.json"
OUTDATED = "outdated"  # the subfolder for a result whose scan has since failed in a batch
_INSIDE_FOLDER = re.compile(r"(\w+/)*\w[\w.-]*")


def check_free(folder: Path, overwrite: bool, files: Sequence[str] = (SUMMARY,)) -> None:
    """Refuses, before any work is done, a folder that the files could not go to.

    Args:
        folder: It need not exist yet.
        overwrite: Whether the files may be there already.
        files: Their names, relative to the folder.
    """
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))  # noqa: PTH110
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another.")
    taken = [name for name in files if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(f"{folder} already holds {taken[-1]}. Choose another folder, or pass --overwrite.")


def check_replaceable(folder: Path, names: Iterable[str]) -> None:
    """Refuses a folder in which one of these files is a user's own, and not part of a result."""
    own = own_files(folder)
    for name in names:
        if name not in own and os.path.lexists(folder / name):
            raise InputError(
                f"{folder} holds a {name} that is not part of a result. Move it, or choose another folder."
            )


def main_files(scored: bool) -> list[str]:
    """The files that can be named before an analysis, unlike those of each ear."""
    return [HEAD_POINTS, REPORT, SUMMARY] if scored else [HEAD_POINTS, SUMMARY]


def result_place(folder: Path) -> Path:
    """The folder itself, or the subfolder to which a batch has moved its result."""
    is_set_aside = not (folder / SUMMARY).exists() and (folder / OUTDATED / SUMMARY).exists()
    return folder / OUTDATED if is_set_aside else folder


def has_verdicts(folder: Path) -> bool:
    try:
        return any(ear.verdict for ear in read_summary(folder)[0].ears.values())
    except InputError:
        return False


def own_files(folder: Path) -> list[str]:
    """The names of the files of the folder's result, with `result.json` last. Some may have been deleted."""
    stamp = read_stamp(folder)
    try:
        listed = [*read_summary(folder)[1].files, SUMMARY]
    except InputError:
        is_ours = (folder / SUMMARY).is_file() and is_cut_short((folder / SUMMARY).read_text("ascii", "replace"))
        listed = [*stamp.written, SUMMARY] if stamp and stamp.written else [SUMMARY] if is_ours else []
    return [*([STAMP] if stamp else []), *filter(_INSIDE_FOLDER.fullmatch, listed)]


def move_result(source: Path, target: Path) -> None:
    """Moves a result in place of any other. A batch's stamp stays where it is."""
    names, dropped = ([name for name in own_files(folder) if name != STAMP] for folder in (source, target))
    if not (present := [name for name in names if (source / name).is_file()]):
        return
    check_replaceable(target, present)
    with (
        writing_result(target),
        atomic_write(target, [*(name for name in dropped if name not in names), *names]) as draft,
    ):
        for name in present:
            (draft / name).parent.mkdir(exist_ok=True)
            shutil.copy2(source / name, draft / name)
    remove_result(source)


def remove_result(folder: Path) -> None:
    """With the folders that this leaves empty. A batch's stamp stays."""
    if not (names := [name for name in own_files(folder) if name != STAMP]):
        return
    with writing_result(folder), atomic_write(folder, names):
        pass
    for emptied in sorted({folder, *((folder / name).parent for name in names)}, reverse=True):
        if emptied.is_dir() and not any(emptied.iterdir()):
            emptied.rmdir()


@contextmanager
def writing_result(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot write the result to {folder}. Check the free space and permissions, and close its files."
        ) from error


@explain_out_of_memory()
def read_result(folder: str | os.PathLike[str], images: bool = True) -> Result:
    """Reads a result of any format up to this release's, as it was written.

    Args:
        folder: A result folder, or its `result.json`.
        images: False leaves each ear's `images` empty, which is much quicker.
    """
    folder = Path(folder).parent if Path(folder).name == SUMMARY else Path(folder)
    result, contents = read_summary(folder)
    for file in map(PurePosixPath, contents.files if images else ()):
        for side, ear in result.ears.items():
            if file.match(f"{side}/*.nrrd") and (folder / file).exists():
                with _reading(folder):
                    ear.images[file.stem] = load_image(folder / file)
    return result


def read_summary(folder: Path) -> tuple[Result, Contents]:
    """What the folder's `result.json` holds."""
    with _reading(folder):
        return from_text((folder / SUMMARY).read_text(encoding="utf-8-sig"))


def parse_result(text: str) -> Result:
    """The result, without images, that the text of a `result.json` describes."""
    try:
        return from_text(text)[0]
    except ValueError as error:
        raise InputError("The stored result is damaged. Analyse the scan again.") from error


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder} holds no readable result. Give a folder that InnerEar wrote.") from error
