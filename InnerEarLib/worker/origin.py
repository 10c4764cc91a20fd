"""The files that a scan was opened from, if they hold several series. Each ear may then be best in another."""

import zlib
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from innerear.core.digests import digest
from innerear.scan.volume import Volume


@dataclass(frozen=True)
class Origin:
    files: list[str]  # of a DICOM study; or the one archive, DICOMDIR or DICOM file that was opened
    series: int | None  # the series number that was asked for
    file_versions: str  # a digest of the files' sizes and times
    voxels: int  # a checksum of the series that was loaded

    @classmethod
    def of(cls, files: list[str], series: int | None, loaded: Volume) -> "Origin":
        return cls(files, series, _file_versions(files), _checksum(loaded))

    @property
    def source(self) -> Path | list[Path]:
        """What `innerear.analyze` takes."""
        return Path(self.files[0]) if len(self.files) == 1 else [*map(Path, self.files)]

    def still_gives(self, scan: Volume) -> bool:
        """False once the voxels are edited, or the files change: another patient's disc may have the same paths."""
        try:
            return self == Origin.of(self.files, self.series, scan)
        except OSError:
            return False


def _file_versions(files: list[str]) -> str:
    stats = (Path(file).stat() for file in files)
    return digest([(stat.st_size, stat.st_mtime_ns) for stat in stats])


def _checksum(scan: Volume) -> int:
    planes = (plane.astype(np.float32).tobytes() for plane in scan.right_handed().voxels)
    return reduce(lambda checksum, plane: zlib.crc32(plane, checksum), planes, 0)
