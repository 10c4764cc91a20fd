"""`export_result`: a stored result as files for a PACS or a 3D printer. Nothing is sent anywhere."""

import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from .catalogue.landmarks import HEAD, from_named
from .core.atomic import atomic_write
from .core.errors import InputError, explain_out_of_memory
from .export.dicom_source import SourceSeries
from .export.stl import stl_writers
from .records.result import Result
from .scan.dicom import read_stack
from .scan.intensity import to_hounsfield
from .scan.read import dicom_stacks
from .storage.corrected_result import load_result
from .storage.result_folder import check_free
from .storage.scan_identity import crops_of, shows

PathLike = str | os.PathLike[str]
Format = Literal["dicom", "stl"]
# Every name that an export can have. Another result's must not stay among this one's.
EXPORTED = {
    "dicom": ("report.dcm", "segmentation*.dcm", "right_*/[0-9][0-9][0-9].dcm", "left_*/[0-9][0-9][0-9].dcm"),
    "stl": ("right_*.stl", "left_*.stl"),
}


@explain_out_of_memory()
def export_result(
    result: PathLike | Result, out: PathLike, format: Format, scan: PathLike | None = None, *, overwrite: bool = False
) -> list[Path]:
    """Writes a result with its corrections, and returns the files. Raises `InputError` for input that it refuses.

    Args:
        result: A result folder, or a result that has its images.
        out: The folder to write.
        format: "dicom", whose files carry the patient's identity as the scan does; or "stl".
        scan: For DICOM: the folder, file or zip archive that was analysed.
        overwrite: Replaces an earlier export in `out`.
    """
    if format not in EXPORTED:
        raise InputError(f"Unknown format {format!r}. Use dicom or stl.")
    if format == "dicom" and not find_spec("highdicom"):
        raise InputError('DICOM export needs the extra "dicom". In InnerEar\'s folder, run: pip install ".[dicom]"')
    out, result = Path(out), result if isinstance(result, Result) else load_result(result)
    earlier = [path.relative_to(out).as_posix() for pattern in EXPORTED[format] for path in out.glob(pattern)]
    check_free(out, overwrite, earlier)
    if not any(ear.measurements for ear in result.ears.values()):
        raise InputError("The result has no measured ear, so there is nothing to export.")
    writers = dict(stl_writers(result) if format == "stl" else _dicom_writers(result, scan))
    if not writers:
        raise InputError("The result has no outlines, so there is no mesh to export.")
    try:
        with atomic_write(out, [*(name for name in earlier if name not in writers), *writers]) as draft:
            for name, write in writers.items():
                (draft / name).parent.mkdir(exist_ok=True)
                write(draft / name)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Check the free space and permissions.") from error
    return [out / name for name in writers]


def _dicom_writers(result: Result, scan: PathLike | None) -> Iterator[tuple[str, Callable[[Path], object]]]:
    from .export.dicom import dicom_writers

    if scan is None:
        raise InputError("DICOM export needs the scan, whose study the files join. Give it with --scan.")
    return dicom_writers(result, _sources(result, Path(scan)))


def _sources(result: Result, scan: Path) -> list[SourceSeries]:
    """The series whose voxels each measured ear was cut from."""
    if not (stacks := dicom_stacks(scan)):
        raise InputError(f"{scan} is not DICOM, so it has no study for the files to join. Give the original series.")
    crops, sources = crops_of(result), []
    wanted = [side for side, ear in result.ears.items() if ear.measurements]
    numbers = {ear.series for ear in result.ears.values()}
    for stack in sorted(stacks, key=lambda stack: stack[0].layout.number not in numbers):
        volume = read_stack(stack)
        if sides := [side for side in wanted if side in crops and shows(volume, crops[side])]:
            sources.append(SourceSeries(stack, to_hounsfield(volume, from_named(HEAD, result.head_landmarks)), sides))
        if not (wanted := [side for side in wanted if side not in sides]):
            return sources
    raise InputError(f"The result's {wanted[0]} ear is not from {scan}. Give the scan that was analysed.")
