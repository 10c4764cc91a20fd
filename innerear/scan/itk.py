"""Calls SimpleITK safely: with file names that it can open, and with its failures told apart."""

import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk

_OUT_OF_MEMORY = re.compile(r"Failed to allocate|bad[_ ]alloc|MemoryAllocationError|couldn't [cm]?alloc", re.IGNORECASE)
_WORKING_DIRECTORY = threading.RLock()


def itk_can_open(path: Path) -> bool:
    """On Windows SimpleITK opens only ASCII paths. Elsewhere, a name that is not UTF-8 aborts the process."""
    return str(path).isascii() if sys.platform == "win32" else not re.search("[\ud800-\udfff]", str(path))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty temporary folder, by a path that SimpleITK can open. Inside the block, use no other relative path."""
    with tempfile.TemporaryDirectory(prefix="innerear-") as folder:
        if itk_can_open(Path(folder)):
            yield Path(folder)
        else:  # the path holds the user's name, which a relative path leaves out
            with _WORKING_DIRECTORY, chdir(folder):
                yield Path()


def link(source: Path, alias: Path) -> Path:
    """Makes the file at the absolute path `source` available as `alias`, and returns that."""
    try:
        os.symlink(source, alias)  # noqa: PTH211
    except OSError:  # Windows lets few users make links
        shutil.copyfile(source, alias)
    return alias


@contextmanager
def calling_itk() -> Iterator[None]:
    """Hides ITK's warnings, which would bury the line that names the cause. A failed allocation is a MemoryError."""
    shown = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    except RuntimeError as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError("ITK could not allocate the image.") from error
        raise
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(shown)


def voxels_of(image: sitk.Image) -> np.ndarray:
    """The image's own memory, read-only. Unlike SimpleITK's view, this array keeps the image alive."""
    interface = sitk.GetArrayViewFromImage(image).__array_interface__
    return np.asarray(SimpleNamespace(image=image, __array_interface__=interface))
