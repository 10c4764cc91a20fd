"""Reads a scan in another process while this one imports torch. Python cannot do both at once in threads."""

import math
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .core.workers import Worker

if TYPE_CHECKING:
    from .scan.read import Reader
    from .scan.volume import Volume

MOST_VOXELS = 3e8  # a larger scan is left to the caller, since handing it over takes its memory twice
IMAGES, LARGE_FILE = (".nrrd", ".nii.gz", ".mha"), range(20_000_000, 300_000_000)  # bytes


@dataclass(frozen=True)
class ReadAhead:
    """A scan whose most detailed series is on its way. `analyze` takes it in place of the path."""

    path: str
    series: int | None
    answer: "Future[tuple[Volume, int] | None]"

    def readers(self) -> "list[Reader]":
        """As `open_scan` gives them. Any fault shows here, when the scan is read in the usual way."""
        from .scan.read import open_scan

        if not (answer := self.answer.result()):
            return open_scan(self.path, self.series)
        first, count = answer
        return [lambda: first, *(partial(_read_nth, self.path, self.series, n) for n in range(1, count))]


@contextmanager
def read_ahead(path: str, series: int | None) -> Iterator["ReadAhead | str"]:
    """Only a DICOM folder or a large image file takes long enough to be worth another process."""
    is_large_image = path.lower().endswith(IMAGES) and Path(path).is_file() and Path(path).stat().st_size in LARGE_FILE
    if not (Path(path).is_dir() or is_large_image) or (os.cpu_count() or 1) < 2:
        yield path
        return
    worker = Worker(threads=1).start()

    def fetch() -> "tuple[Volume, int] | None":
        try:
            return worker.call(_read_first, (path, series))
        finally:
            worker.stop()

    with ThreadPoolExecutor(1) as thread:
        try:
            yield ReadAhead(path, series, thread.submit(fetch))
        finally:
            worker.stop()


def _read_first(source: tuple[str, int | None]) -> "tuple[Volume, int] | None":
    from .scan.blanks import without_blanks
    from .scan.dicom import read_stack
    from .scan.read import dicom_stacks, open_scan

    try:
        if Path(source[0]).is_file():
            volume = open_scan(*source)[0]()
            return (volume, 1) if volume.voxels.size <= MOST_VOXELS else None
        stack, *others = dicom_stacks(Path(source[0]), source[1])
        if len(stack) * math.prod(stack[0].layout.size) > MOST_VOXELS:
            return None
        return without_blanks(read_stack(stack)), 1 + len(others)
    except Exception:
        return None


def _read_nth(path: str, series: int | None, index: int) -> "Volume":
    from .scan.read import open_scan

    return open_scan(path, series)[index]()
