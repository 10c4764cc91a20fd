"""Gives each scan of a batch a case name of its own, which it keeps from run to run."""

import os
from collections import Counter
from pathlib import Path

from ..catalogue.landmarks import SIDES
from ..core.digests import digest
from ..core.errors import InputError
from ..storage.corrections import CORRECTED
from ..storage.result_folder import main_files, read_summary
from ..storage.stamps import STAMP, Stamp, read_stamp
from .inputs import CohortScan


def name_cases(scans: list[CohortScan], out: Path, folder_names: bool = False) -> dict[str, CohortScan]:
    """The scans by case name, in their order.

    Args:
        scans: From `find_scans`.
        out: The batch's output folder, whose earlier cases keep their names.
        folder_names: Names a DICOM study after its folder, which may be the patient's name, and not by a code.
    """
    listed = Counter(scan.name.casefold() for scan in scans if scan.name)
    for scan in scans:
        if scan.name and listed[scan.name.casefold()] > 1:
            raise InputError(f"Two scans have the case name {scan.name!r}. Give each its own.")
    unnamed = [scan for scan in scans if not scan.name]
    earlier = {name: stamp for name, stamp in earlier_cases(out).items() if name.casefold() not in listed}
    names = _earlier_names(unnamed, earlier, out)

    labels = {scan: scan.labels if folder_names or not scan.is_study else () for scan in unnamed}
    wanted = Counter(label.casefold() for each in labels.values() for label in each) + listed
    for scan in unnamed:
        if scan not in names:
            code = digest(scan.key, scan.visit) if scan.visit else scan.key
            coded = f"{labels[scan][0] if labels[scan] else 'case'}_{code[:8]}"
            unique = [label for label in labels[scan] if wanted[label.casefold()] == 1]
            names[scan] = next((label for label in unique if _is_free(out / label)), coded)
    return {scan.name or names[scan]: scan for scan in scans}


def earlier_cases(out: Path) -> dict[str, Stamp]:
    """The stamps of the cases in `out`, without those whose result has been replaced by another scan's."""
    folders = sorted(path for path in out.glob("*") if not path.name.startswith("."))
    return {folder.name: stamp for folder in folders if (stamp := case_stamp(folder))}


def case_stamp(folder: Path) -> Stamp | None:
    """The folder's stamp, unless the result beside it is of another scan."""
    if not (stamp := read_stamp(folder)):
        return None
    try:
        return stamp if read_summary(folder)[1].scan_digest == stamp.scan_digest else None
    except InputError:
        return stamp


def has_corrections(folder: Path) -> bool:
    return any((folder / name).exists() for name in CORRECTED.values())


def _earlier_names(scans: list[CohortScan], earlier: dict[str, Stamp], out: Path) -> dict[CohortScan, str]:
    """A scan is known by where it lies, or, once it has been moved or copied, by its content."""
    by_key = {(stamp.scan, stamp.visit): name for name, stamp in earlier.items()}
    names = {}
    for scan in scans:
        if name := by_key.pop((scan.key, scan.visit), None) or by_key.pop((scan.key, None), None):
            names[scan] = name
    unclaimed = {name: earlier[name] for name in by_key.values()}
    for scan in scans:
        for name, stamp in unclaimed.items() if scan not in names else ():
            # An image file under a new name is a new case, unless that would leave its corrections behind.
            may_be_it = scan.is_study or any(label in name for label in scan.labels) or has_corrections(out / name)
            if stamp.size == scan.size and may_be_it and stamp.content == scan.content:
                names[scan] = name
                del unclaimed[name]
                break
    return names


def _is_free(folder: Path) -> bool:
    """Whether a result could go there without meeting anyone's files."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return not any(os.path.lexists(folder / name) for name in (*main_files(scored=True), STAMP, *SIDES))
