"""Opens a result folder in the scene, and saves corrections beside it."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import slicer

from innerear.catalogue.landmarks import Side
from innerear.core.errors import InputError
from innerear.core.geometry import affine_of
from innerear.records.corrections import Corrections
from innerear.records.review import GROUPS, Review, as_predicted, corrections
from innerear.scan.volume import AIR, Volume
from innerear.storage.corrected_result import EDIT_KINDS, EarEdits, is_behind, load_result, write_edits
from innerear.storage.corrections import CORRECTED, read_corrections, write_corrections
from innerear.storage.result_folder import SUMMARY, read_result

from . import edits, handover, landmarks, matching, outlines, parts, results, scans, views
from .jobs import Job, status
from .watcher import watcher
from .widgets import ask_folder


def holds_result_of(folder: Path, scan: parts.Scan | None) -> bool:
    if scan is None or not scan.GetImageData() or scan.GetAttribute(parts.CROPS_ONLY):
        return False
    return matching.is_result_of(scan, read_result(folder))


def open_result(folder: Path, scan: parts.Scan | None = None) -> parts.Scan:
    """Shows the result on its scan, or without one on its own crops. Returns that volume."""
    folder = folder.parent if folder.name == SUMMARY else folder
    result = load_result(folder)
    saved = {
        group: read_corrections(folder, group, as_predicted(results.points_of(result, group), group))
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
    outlines.adopt_edits(scan)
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


def _corrected_groups(scan: parts.Scan) -> dict[str, Review]:
    return {group: review for group in GROUPS if corrections(review := landmarks.read(scan, group))}


def save_corrections(scan: parts.Scan, folder: Path) -> list[Path]:
    """Saves each group of landmarks that has a reviewed point, and each ear's other corrections. Returns the files."""
    reviews, own = _corrected_groups(scan), _ear_edits(scan)
    if not reviews and not own:
        raise InputError("There are no corrections to save. Confirm or move a landmark first.")
    if (folder / SUMMARY).exists() and not matching.may_be_result_of(scan, read_result(folder)):
        raise InputError(f"The result in {folder} is not from {scan.GetName()}. Choose this scan's folder.")
    files = (write_corrections(folder, reviews) if reviews else []) + (write_edits(folder, own) if own else [])
    # Without PyTorch's libraries no report can be written. Whoever opens the result still gets the corrections.
    if (
        (folder / SUMMARY).exists()
        and find_spec("jinja2")
        and find_spec("filelock")
        and is_behind(read_result(folder, False), folder)
    ):
        Job[None](scan).start(
            "Updating the report", "follow_corrections", {"result": folder.absolute()}, lambda _: None
        ).wait()
    return files


def ask_and_save(scan: parts.Scan) -> None:
    if folder := ask_folder("Save the corrections in this scan's result folder"):
        groups = [*_corrected_groups(scan), *(f"{side} {kind}" for side in _ear_edits(scan) for kind in EDIT_KINDS)]
        is_taken = any((folder / CORRECTED[group]).exists() for group in groups)
        if not is_taken or slicer.util.confirmOkCancelDisplay("The folder already holds corrections. Replace them?"):
            save_corrections(scan, folder)
            status.show(f"Saved to {folder}")


def _ear_edits(scan: parts.Scan) -> dict[Side, EarEdits]:
    """Of each ear that has any beside its landmarks; or whose saved ones were taken over, and then undone."""
    result, found = handover.whole_result(scan), {}
    for side, ear in result.ears.items() if result else ():
        own = replace(ear.corrections or Corrections(), landmarks={})
        if own or edits.has_had_any(scan, side):
            found[side] = EarEdits(own, {name: image for name, image in ear.images.items() if ".corrected" in name})
    return found


def _joined(crops: list[Volume]) -> Volume:
    """One volume that holds both ears' crops, with air between them."""
    if not crops:
        return Volume(np.full((8, 8, 8), AIR, dtype=np.int16), np.eye(4))
    reach = crops[0].to_index(np.vstack([crop.corners() for crop in crops])).round()
    affine = crops[0].affine @ affine_of(np.eye(3), reach.min(axis=0))
    shape = tuple(np.ptp(reach, axis=0).astype(int)[::-1] + 1)
    return Volume(np.max([crop.resample(affine, shape).voxels for crop in crops], axis=0).astype(np.int16), affine)
