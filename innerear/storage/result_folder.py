"""Writes and reads a result folder."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from ..catalogue.landmarks import SIDES
from ..core.atomic import UNFINISHED
from ..core.codec import decode
from ..core.errors import InputError
from ..export.report import report_html
from ..records.result import Box, Ear, Head, Result, ScanGeometry
from ..scan.images import write_image
from .markups import write_boxes, write_points

FORMAT = 1
SUMMARY = "result.json"
REPORT = "report.html"
SETS = "landmark_sets.mrk.json"
CORRECTED = {"head": "head.corrected.mrk.json"} | {side: f"{side}/landmarks.corrected.mrk.json" for side in SIDES}
STAMP = "batch.json"
IMAGES = ("roi", "roi_tight", "roi_large", "heatmap", "labyrinth.seg")
_EAR_FILES = ("roi.mrk.json", "landmarks.mrk.json", *(f"{name}.nrrd" for name in IMAGES))
# Nothing else in the folder is ever touched, so corrections survive. The summary comes last: it marks a whole result.
OWN_FILES = ("head.mrk.json", SETS, REPORT, *(f"{side}/{name}" for side in SIDES for name in _EAR_FILES), SUMMARY)


def check_free(folder: Path, overwrite: bool, files: Sequence[str] = OWN_FILES) -> None:
    """Refuses, before any work is done, a folder that the files could not go to."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another.")
    taken = [name for name in files if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(f"{folder} already holds {taken[-1]}. Choose another folder, or pass --overwrite.")


def write_result(result: Result, folder: Path, stamp: dict[str, str] | None = None) -> None:
    """A new folder appears whole, and an earlier result stays whole until the new one is all on disk."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=folder if folder.exists() else folder.parent) as name:
            finished = Path(name) / "result"  # unlike the temporary folder, it gets the usual permissions
            finished.mkdir()
            _write_files(result, finished)
            if stamp:
                (finished / STAMP).write_text(json.dumps(stamp) + "\n", encoding="utf-8")
            if folder.exists():
                _move_into_place(finished, folder)
            else:
                finished.rename(folder)
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot write the result to {folder}. Check the free space and permissions.") from error


def states_file(corrected: Path) -> Path:
    """A markups file cannot say which of its points were confirmed, so the panel saves this beside it."""
    return corrected.with_name(corrected.name.replace(".mrk.", ".states."))


def read_stamp(folder: Path) -> dict[str, str]:
    """Empty unless a batch wrote the folder."""
    try:
        return dict(json.loads((folder / STAMP).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def remove_result(folder: Path) -> None:
    for name in reversed(OWN_FILES):
        (folder / name).unlink(missing_ok=True)


def clear_unfinished(batch: Path) -> None:
    """Removes what a killed batch left."""
    for leftover in [*batch.glob(f"{UNFINISHED}*"), *batch.glob(f"*/{UNFINISHED}*")]:
        shutil.rmtree(leftover, ignore_errors=True)


def _write_files(result: Result, folder: Path) -> None:
    if result.head:
        write_points(folder / "head.mrk.json", result.head.landmarks)
    if result.landmark_sets:
        write_points(folder / SETS, {name: p for each in result.landmark_sets.values() for name, p in each.items()})
    for side, ear in result.ears.items():
        (folder / side).mkdir()
        if ear.boxes:
            write_boxes(folder / side / "roi.mrk.json", ear.boxes)
        if ear.landmarks:
            write_points(folder / side / "landmarks.mrk.json", ear.landmarks)
        for name, image in ear.images.items():
            path = folder / side / f"{name}.nrrd"
            write_image(path, image)
            sitk.ReadImage(str(path))  # ITK says nothing if the disk fills up during a file's last bytes
    if any(ear.status != "located" for ear in result.ears.values()):
        (folder / REPORT).write_text(report_html(result), encoding="utf-8")
    text = json.dumps({"format": FORMAT, **_plain(result)}, indent=1, default=_plain, allow_nan=False)
    (folder / SUMMARY).write_text(text + "\n", encoding="utf-8")


def _move_into_place(finished: Path, folder: Path) -> None:
    remove_result(folder)
    for name in (STAMP, *OWN_FILES):
        if (finished / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            (finished / name).replace(folder / name)


def _plain(record: Any) -> dict[str, Any]:
    """Without the fields that hold arrays, which are also those that results are not compared by."""
    if not is_dataclass(record):
        raise TypeError(f"{type(record)} does not belong in {SUMMARY}")
    return {field.name: getattr(record, field.name) for field in fields(record) if field.compare}


def load_result(folder: str | os.PathLike[str], images: bool = True) -> Result:
    """Reads a result folder, or the one that holds the given `result.json`."""
    folder = Path(folder).parent if Path(folder).name == SUMMARY else Path(folder)
    try:
        stored = json.loads((folder / SUMMARY).read_bytes())
        if (version := stored.pop("format")) != FORMAT:
            raise InputError(f"The result in {folder} has format {version}. Upgrade InnerEar to open it.")
        head = stored["head"] and Head(**stored["head"] | {"landmarks": _tuples(stored["head"]["landmarks"])})
        ears = {side: _load_ear(ear, folder / side, IMAGES if images else ()) for side, ear in stored["ears"].items()}
        sets = {name: _tuples(points) for name, points in stored["landmark_sets"].items()}
        scan = ScanGeometry(**_tuples(stored["scan"]))
        return Result(**stored | {"head": head, "ears": ears, "scan": scan, "landmark_sets": sets})
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"{folder} holds no readable result. Give a folder that InnerEar wrote.") from error


def _load_ear(stored: dict[str, Any], folder: Path, images: Sequence[str]) -> Ear:
    paths = {name: folder / f"{name}.nrrd" for name in images}
    typed: dict[str, Any] = {
        "head_landmarks": _tuples(stored["head_landmarks"]),
        "landmarks": _tuples(stored["landmarks"]),
        "boxes": {name: Box(**_tuples(box)) for name, box in stored["boxes"].items()},
        "images": {name: sitk.ReadImage(str(path)) for name, path in paths.items() if path.exists()},
    }
    return Ear(**stored | typed)


def _tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def parse_result(text: str) -> Result:
    """The result, without images, that the text of a `result.json` describes."""
    try:
        return decode(Result, json.loads(text))
    except ValueError as error:
        raise InputError("The stored result is damaged. Analyse the scan again.") from error
