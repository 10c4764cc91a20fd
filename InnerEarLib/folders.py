"""Opens a result folder in the scene, and saves corrections beside it."""

import json
from pathlib import Path
from typing import cast

import numpy as np
from scipy import ndimage

from innerear.catalogue.landmarks import NamedPoints, Side, to_named
from innerear.core.errors import InputError
from innerear.core.geometry import affine_of
from innerear.records.result import Result
from innerear.records.review import GROUPS, Mark, Review, corrections, from_plain, positions, to_plain
from innerear.scan.volume import AIR, Volume
from innerear.storage.markups import read_points, write_points
from innerear.storage.result_folder import CORRECTED, SUMMARY, load_result, states_file

from . import landmarks, parts, results, scans, views
from .coordinates import local_volume, to_index
from .watcher import watcher

# Scans from one scanner share their geometry, so a result is matched to its scan by the voxels in its crops.
SAME_VOXELS = 0.995  # correlation
BONE = 2000  # HU; the engine clips metal, so that is left out of the comparison


def belongs(folder: Path, scan: parts.Scan | None) -> bool:
    if scan is None or not scan.GetImageData() or scan.GetAttribute(scans.EXCERPT):
        return False
    crops = _crops(load_result(folder))
    return bool(crops) and all(_shows(scan, crop) for crop in crops)


def open_result(folder: Path, scan: parts.Scan | None = None) -> parts.Scan:
    """Shows the result on its scan, or without one on its own crops. Returns that volume."""
    folder = folder.parent if folder.name == SUMMARY else folder
    result = load_result(folder)
    reviews = {group: _saved_review(folder, result, group) for group in GROUPS}
    if scan is None:
        scan = scans.add(_joined(_crops(result)), f"{folder.absolute().name} (crops)")
        scan.SetAttribute(scans.EXCERPT, "yes")
    elif not belongs(folder, scan):
        raise InputError(f"The result in {folder} is not from {scan.GetName()}. Open it without a scan, or on its own.")
    watcher().settle()

    results.store(scan, folder, _points(result, "head"))
    for group, review in reviews.items():
        # What has been decided in this scene is newer than the folder.
        decided = {name: mark for name, mark in landmarks.read(scan, group).items() if mark.reviewed}
        landmarks.write(scan, group, review | decided)
    views.use_bone_window(scan)
    views.show_scan(scan)
    watcher().settle()
    return scan


def _points(result: Result, group: str) -> NamedPoints:
    ear = result.ears.get(cast(Side, group))
    return result.head_landmarks if group == "head" else ear.landmarks if ear else {}


def _saved_review(folder: Path, result: Result, group: str) -> Review:
    """The result's landmarks, under any corrections that lie beside it."""
    points, file = _points(result, group), folder / CORRECTED[group]
    if group == "head" and result.head and result.head.source == "given":
        review = {name: Mark().placed(points.get(name)) for name in GROUPS[group]}
    else:
        review = {name: Mark().predicted(points.get(name), None) for name in GROUPS[group]}
    if not file.exists():
        return review
    if (states := states_file(file)).exists():
        try:
            review = from_plain(json.loads(states.read_bytes()), group)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"Cannot read {states}. Restore it, or delete it to keep only the positions.") from error
    corrected = to_named(GROUPS[group], read_points(file, GROUPS[group]))
    return {name: mark.placed(corrected[name]) for name, mark in review.items()}


def corrected_files(scan: parts.Scan, folder: Path) -> dict[str, Path]:
    """Where each group that has a correction would be saved."""
    return {group: folder / name for group, name in CORRECTED.items() if corrections(landmarks.read(scan, group))}


def save_corrections(scan: parts.Scan, folder: Path) -> list[Path]:
    if not (files := corrected_files(scan, folder)):
        raise InputError("There are no corrections to save. Confirm or move a landmark first.")
    if (folder / SUMMARY).exists() and not _could_be_from(load_result(folder), scan):
        raise InputError(f"The result in {folder} is not from {scan.GetName()}. Choose this scan's folder.")
    try:
        for group, path in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            review = landmarks.read(scan, group)
            write_points(path, positions(review))
            states_file(path).write_text(json.dumps(to_plain(review), indent=1) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return list(files.values())


def _could_be_from(result: Result, scan: parts.Scan) -> bool:
    """The scan may be the result's own crops, or one ear's series. Without crops, only its size is known."""
    if crops := _crops(result):
        return any(_shows(scan, crop) for crop in crops)
    return result.scan.size[:2] == tuple(local_volume(scan).size[:2])


def _crops(result: Result) -> list[Volume]:
    return [Volume.from_image(ear.images["roi"]) for ear in result.ears.values() if "roi" in ear.images]


def _shows(scan: parts.Scan, crop: Volume) -> bool:
    sparse = Volume(crop.voxels[::4, ::4, ::4], crop.affine @ affine_of(4 * np.eye(3)))
    indices = to_index(scan, sparse.positions().reshape(-1, 3)).T[::-1]
    found = ndimage.map_coordinates(local_volume(scan).voxels, indices, float, order=1, cval=np.nan)
    stored = sparse.voxels.ravel()
    compared = np.isfinite(found) & (stored > AIR / 2) & (stored < BONE)
    if compared.sum() < 100 or not np.ptp(found[compared]):
        return False
    return bool(np.corrcoef(found[compared], stored[compared])[0, 1] > SAME_VOXELS)


def _joined(crops: list[Volume]) -> Volume:
    """One volume that holds both ears' crops, with air between them."""
    if not crops:
        return Volume(np.full((8, 8, 8), AIR, dtype=np.int16), np.eye(4))
    reach = crops[0].to_index(np.vstack([crop.corners() for crop in crops])).round()
    affine = crops[0].affine @ affine_of(np.eye(3), reach.min(axis=0))
    shape = tuple(np.ptp(reach, axis=0).astype(int)[::-1] + 1)
    return Volume(np.max([crop.resample(affine, shape).voxels for crop in crops], axis=0).astype(np.int16), affine)
