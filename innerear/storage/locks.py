"""Gives an output folder to one run at a time. Not for Slicer's own process, which lacks filelock."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.atomic import recover
from ..core.errors import InputError
from ..core.termination import unwind_on_sigterm

LOCK = ".innerear.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the folder, or refuses it if another run does. A folder that is made here and stays empty goes again.

    The operating system frees the lock of a killed run, and the next run undoes what that one left half written.
    """
    with unwind_on_sigterm(), ExitStack() as cleanup:
        try:
            for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
                missing.mkdir(exist_ok=True)
                cleanup.callback(_remove_if_empty, missing)
            lock = FileLock(folder / LOCK, timeout=0)
            lock.acquire()
            cleanup.callback(_release, lock)
            if not (folder / LOCK).exists():  # we locked the file just as its holder was deleting it
                raise Timeout(lock.lock_file)
            recover(folder)
        except Timeout as error:
            raise InputError(
                f"Another run is writing to {folder}. Wait until it ends, or choose another folder."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
        yield


def _release(lock: FileLock) -> None:
    """Deletes the file so that no other run can be holding it: while it is ours, or on Windows once it is closed."""
    file = Path(lock.lock_file)
    try:
        file.unlink()
    except OSError:
        lock.release()
        with suppress(OSError):
            file.unlink()
    else:
        lock.release()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
