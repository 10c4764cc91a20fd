"""What an annotator takes away: the ears as volumes, and training cases."""

from dataclasses import asdict
from pathlib import Path

from innerear.catalogue.landmarks import Side
from innerear.core.errors import InputError
from innerear.records.review import GROUPS, to_plain
from innerear.roi.boxes import CROP_SPACINGS
from innerear.storage.result_folder import check_free
from innerear.storage.training_case import FILES, Labels
from InnerEarLib import boxes, landmarks, parts, views
from InnerEarLib.actions import job_on
from InnerEarLib.coordinates import fill
from InnerEarLib.jobs import Job
from InnerEarLib.watcher import watcher
from InnerEarLib.worker import scan_file


def crop(scan: parts.Scan, size: str) -> Job[dict[Side, parts.Scan]]:
    """From the boxes as they now stand. An earlier crop of the same size is replaced."""
    if size not in CROP_SPACINGS:
        raise InputError(f"Unknown size {size!r}. Use one of: {', '.join(CROP_SPACINGS)}.")
    watcher().settle()
    if not (wanted := {side: vars(sizes[size]) for side, sizes in boxes.by_side(scan).items()}):
        raise InputError("There is no ear ROI to crop. Find or place the head landmarks first.")
    job = job_on(scan)

    def add(side: Side) -> parts.Scan:
        node = parts.add(scan, f"{parts.CROP}{side}/{size}", "vtkMRMLScalarVolumeNode", f"{side} ear, {size} crop")
        views.use_bone_window(fill(node, scan_file.take(job.folder / side)))
        return node

    arguments = {"boxes": wanted, "size": size}
    return job.start("Cropping the ears", "crop", arguments, lambda _: {side: add(side) for side in wanted})


def save_case(scan: parts.Scan, folder: Path, labels: Labels, overwrite: bool = False) -> Job[None]:
    check_free(folder, overwrite, FILES)
    job = job_on(scan)
    reviews = {group: to_plain(landmarks.read(scan, group)) for group in GROUPS}
    arguments = {"out": folder.absolute(), "reviews": reviews, "labels": asdict(labels)}
    return job.start("Saving the training case", "save_case", arguments, lambda _: None)
