"""Opens a result folder in the scene, and saves corrections beside it."""

from pathlib import Path

import numpy as np

from innerear.catalogue.landmarks import NamedPoints
from innerear.core.errors import InputError
from innerear.core.geometry import affine_of
from innerear.records.review import GROUPS, Mark, Review, corrections
from innerear.scan.volume import AIR, Volume
from innerear.storage.corrections import CORRECTED, read_corrections, write_corrections
from innerear.storage.result_folder import SUMMARY, load_result

from . import landmarks, matching, parts, results, scans, views
from .watcher import watcher


def holds_result_of(folder: Path, scan: parts.Scan | None) -> bool:
    if scan is None or not scan.GetImageData() or scan.GetAttribute(parts.CROPS_ONLY):
        return False
    return matching.is_result_of(scan, load_result(folder))


def open_result(folder: Path, scan: parts.Scan | None = None) -> parts.Scan:
    """Shows the result on its scan, or without one on its own crops. Returns that volume."""
    folder = folder.parent if folder.name == SUMMARY else folder
    result = load_result(folder)
    saved = {
        group: read_corrections(folder, group, _as_predicted(results.points_of(result, group), group))
        for group in GROUPS
    }
    if scan is None:
        scan = scans.add(_joined(list(matching.crops_of(result).values())), f"{folder.absolute().name} (crops)")
        scan.SetAttribute(parts.CROPS_ONLY, "yes")
        elsewhere = []
    elif holds_result_of(folder, scan):
        elsewhere = matching.sides_not_shown(scan, result)
    else:
        raise InputError(f"The result in {folder} is not from {scan.GetName()}. Open it without a scan, or on its own.")
    watcher().update_now()

    for group, review in saved.items():
        if review and group not in elsewhere:
            # What has been reviewed in this scene is newer than the folder.
            newer = {name: mark for name, mark in landmarks.read(scan, group).items() if mark.reviewed}
            landmarks.write(scan, group, review | newer)
    results.store(scan, folder, result, elsewhere)
    views.use_bone_window(scan)
    views.show_scan(scan)
    watcher().update_now()
    return scan


def _as_predicted(points: NamedPoints, group: str) -> Review:
    """Even landmarks that were given in a file count as predicted: no one may have looked at them."""
    return {name: Mark().predicted(points.get(name), None) for name in GROUPS[group]}


def _corrected_groups(scan: parts.Scan) -> dict[str, Review]:
    return {group: review for group in GROUPS if corrections(review := landmarks.read(scan, group))}


def would_replace_corrections(scan: parts.Scan, folder: Path) -> bool:
    return any((folder / CORRECTED[group]).exists() for group in _corrected_groups(scan))


def save_corrections(scan: parts.Scan, folder: Path) -> list[Path]:
    """Saves each group of landmarks that has a reviewed point, and returns the markups files."""
    if not (reviews := _corrected_groups(scan)):
        raise InputError("There are no corrections to save. Confirm or move a landmark first.")
    if (folder / SUMMARY).exists() and not matching.may_be_result_of(scan, load_result(folder)):
        raise InputError(f"The result in {folder} is not from {scan.GetName()}. Choose this scan's folder.")
    return write_corrections(folder, reviews)


def _joined(crops: list[Volume]) -> Volume:
    """One volume that holds both ears' crops, with air between them."""
    if not crops:
        return Volume(np.full((8, 8, 8), AIR, dtype=np.int16), np.eye(4))
    reach = crops[0].to_index(np.vstack([crop.corners() for crop in crops])).round()
    affine = crops[0].affine @ affine_of(np.eye(3), reach.min(axis=0))
    shape = tuple(np.ptp(reach, axis=0).astype(int)[::-1] + 1)
    return Volume(np.max([crop.resample(affine, shape).voxels for crop in crops], axis=0).astype(np.int16), affine)
