"""Finds and opens a scan's files, and says why one cannot be read."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import DamagedError, InputError

GZIP_MAGIC = b"\x1f\x8b"


class UnreadableError(DamagedError):
    """A file that may be sound, but cannot be read here. As with a damaged one, no lesser series stands in for it."""


def files_under(folder: Path) -> Iterator[Path]:
    """At every depth and in a fixed order; then the folders that cannot be listed. A link is followed, once."""
    seen = set()
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if Path(parent, name).resolve() not in seen)
        yield from (Path(parent, name) for name in sorted(names))
    yield from (Path(error.filename) for error in errors if isinstance(error, PermissionError))


def first_bytes(path: Path, count: int = 512) -> bytes:
    """Empty for anything but a file that can be read."""
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            return b""
        with path.open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def damaged(path: Path) -> DamagedError:
    return DamagedError(f"Cannot read {path}: it is damaged or cut short. Copy or export it again.")


def no_left(path: Path) -> InputError:
    return InputError(f"{path} does not say which side is the patient's left. Export it with its orientation.")


def contradicts_itself(path: Path, fields: str, subject: str = "which side is the patient's left") -> InputError:
    return InputError(f"The {fields} of {path} disagree on {subject}. Export it again.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to read `path` into a refusal that names its cause. Running out of memory passes through."""
    try:
        yield
    except PermissionError as error:
        raise UnreadableError(
            f"There is no permission to read {path}. Ask for access, or close the program that has locked it."
        ) from error
    except (RuntimeError, OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:  # the system's failure, not the contents'
            raise UnreadableError(f"Cannot read {path}: {error.strerror}. Check the disk, and try again.") from error
        raise damaged(path) from error
