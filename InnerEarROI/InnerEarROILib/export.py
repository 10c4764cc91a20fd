"""What an annotator takes away: the ears as volumes, and training cases."""

from pathlib import Path

from innerear.catalogue.landmarks import Side
from innerear.core.codec import encode
from innerear.core.digests import digest
from innerear.core.errors import InputError
from innerear.records.review import GROUPS, positions
from innerear.roi.boxes import CROP_SPACINGS
from innerear.storage.result_folder import check_free
from innerear.storage.training_case import FILES, Labels
from InnerEarLib import boxes, handover, landmarks, parts, views
from InnerEarLib.actions import job_with_scan
from InnerEarLib.coordinates import fill
from InnerEarLib.jobs import Job
from InnerEarLib.watcher import watcher
from InnerEarLib.worker import scan_file

from .saved_case import restore_reviewed_points

SAVED_AS = "InnerEar.SavedAs"  # on the head landmarks: the case whose reviewed points the scene already has


def head_node(scan: parts.Scan) -> parts.Node:
    """The head's point list, which also holds what the scan's training case is called and labelled."""
    return landmarks.write(scan, "head", landmarks.read(scan, "head"))


def crop(scan: parts.Scan, size: str) -> Job[dict[Side, parts.Scan]]:
    """Crops each ear's box as it now stands. An earlier crop of the same size is replaced."""
    if size not in CROP_SPACINGS:
        raise InputError(f"Unknown size {size!r}. Use one of: {', '.join(CROP_SPACINGS)}.")
    watcher().update_now()
    if not (wanted := list(boxes.by_side(scan))):
        raise InputError("There is no ear ROI to crop. Find or place the head landmarks first.")
    job = job_with_scan(scan)

    def add(side: Side) -> parts.Scan:
        node = parts.add(scan, f"{parts.CROP}{side}/{size}", "vtkMRMLScalarVolumeNode", f"{side} ear, {size} crop")
        views.use_bone_window(fill(node, scan_file.read_and_delete(job.folder / side)))
        return node

    arguments = {"head": positions(landmarks.read(scan, "head")), "size": size}
    return job.start("Cropping the ears", "crop", arguments, lambda _: {side: add(side) for side in wanted})


def save_case(scan: parts.Scan, folder: Path, labels: Labels, overwrite: bool = False) -> Job[None]:
    """Starts the job that saves the `scan`, its reviewed points and its `labels` as a training case in `folder`."""
    check_free(folder, overwrite, FILES)
    result = handover.whole_result(scan)
    job = job_with_scan(scan)
    if result:
        handover.send(result, job.folder)
    head, case = head_node(scan), digest(str(folder.resolve()))  # a path must not go into the scene
    # Only once, so that a point that is reset after saving stays reset.
    if head.GetAttribute(SAVED_AS) != case:
        restore_reviewed_points(scan, folder)
        head.SetAttribute(SAVED_AS, case)
    reviews = {group: landmarks.read(scan, group) for group in GROUPS}
    arguments = {"out": folder.absolute(), "reviews": encode(reviews), "labels": encode(labels)}
    return job.start("Saving the training case", "save_case", arguments, lambda _: None)
