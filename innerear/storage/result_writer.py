"""Writes a result folder. Its report needs Jinja2, which 3D Slicer's own process does not have."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from ..anatomy.label_images import segments_of
from ..core.atomic import atomic_write
from ..export.report import report_html
from ..export.thumbnail import THUMBNAIL, write_thumbnail
from ..records.result import Ear, Result
from ..scan.images import load_image, write_image
from .corrected_result import is_behind, load_result
from .markups import write_boxes, write_points
from .result_folder import (
    HEAD_POINTS,
    REPORT,
    SET_POINTS,
    SUMMARY,
    check_replaceable,
    own_files,
    read_summary,
    writing_result,
)
from .result_json import Contents, to_text
from .stamps import STAMP, Stamp, read_stamp, write_stamp


def write_result(
    result: Result, folder: Path, scan_digest: str | None = None, stamp: Stamp | None = None, with_report: bool = True
) -> None:
    """Replaces the folder's result, if it has one. If that fails, the earlier result stays whole.

    Args:
        result: With its images.
        folder: It is made if need be.
        scan_digest: From `scan_identity.scan_digest`.
        stamp: A batch's. Without one, the folder no longer belongs to a batch.
        with_report: False leaves out what only a person would open.
    """
    writers = {name: write for name, write in _writers(result) if with_report or not name.endswith((REPORT, THUMBNAIL))}
    contents = Contents(list(writers), _segments(result), scan_digest)
    names = [*writers, *([STAMP] if stamp else []), SUMMARY]
    check_replaceable(folder, names)
    dropped = [name for name in own_files(folder) if name not in names]
    with writing_result(folder), atomic_write(folder, [*dropped, *names]) as draft:
        for name in writers:
            (draft / name).parent.mkdir(exist_ok=True)
        with ThreadPoolExecutor(2) as threads:  # compressing takes most of the time, and runs beside Python
            list(threads.map(lambda name: writers[name](draft / name), writers))
        if stamp:
            write_stamp(draft, replace(stamp, scan_digest=scan_digest, written=contents.files))
        (draft / SUMMARY).write_text(to_text(result, contents), encoding="utf-8")


def follow_corrections(folder: Path) -> Result:
    """Writes the folder's result and report again if its corrections have changed. Returns that result."""
    result, contents = read_summary(folder)
    if is_behind(result, folder):
        write_result(result := load_result(folder), folder, contents.scan_digest, read_stamp(folder))
    return result


def _writers(result: Result) -> Iterator[tuple[str, Callable[[Path], object]]]:
    """Each file's name, with the function that writes it."""
    if result.head:
        yield HEAD_POINTS, partial(write_points, points=result.head.landmarks)
    if result.landmark_sets:
        points = {name: point for each in result.landmark_sets.values() for name, point in each.items()}
        yield SET_POINTS, partial(write_points, points=points)
    if any(ear.status != "located" for ear in result.ears.values()):
        yield REPORT, lambda path: path.write_text(report_html(result), encoding="utf-8")
    for side, ear in result.ears.items():
        if ear.boxes:
            yield f"{side}/roi.mrk.json", partial(write_boxes, boxes=ear.boxes)
        if ear.landmarks:
            yield f"{side}/landmarks.mrk.json", partial(write_points, points=(ear.automatic or ear).landmarks)
        if "roi" in ear.images and ear.status != "located":
            yield f"{side}/{THUMBNAIL}", partial(write_thumbnail, ear=ear)
        for name, image in _own_images(ear).items():
            yield f"{side}/{name}.nrrd", partial(_write_whole_image, image=image)


def _write_whole_image(path: Path, image: sitk.Image) -> None:
    write_image(path, image)
    load_image(path)  # ITK says nothing if the disk fills up during a file's last bytes


def _own_images(ear: Ear) -> dict[str, sitk.Image]:
    """A corrected outline is a person's file, which no result replaces or removes."""
    return {name: image for name, image in ear.images.items() if ".corrected" not in name}


def _segments(result: Result) -> dict[str, dict[str, int]]:
    images = {
        f"{side}/{name}.nrrd": image for side, ear in result.ears.items() for name, image in _own_images(ear).items()
    }
    return {name: segments_of(image) for name, image in images.items() if name.endswith(".seg.nrrd")}
