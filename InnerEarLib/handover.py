"""Jobs that turn the scene's result, with its corrections, into files."""

from pathlib import Path
from typing import Any

from innerear.core.errors import InputError
from innerear.records.result import Result
from innerear.scan.images import write_image
from innerear.storage.result_folder import SUMMARY
from innerear.storage.result_json import Contents, to_text

from . import outlines, parts, results
from .jobs import Job
from .pytorch import require_torch
from .watcher import watcher
from .worker import RESULT


def save_report(scan: parts.Scan, path: Path, label: str | None = None) -> Job[Any]:
    """Writes the `scan`'s current result to `path` as HTML, headed by `label` or else by its own."""
    require_torch()  # it brings the library that fills the page
    return _start(scan, "Writing the report", "save_report", {"path": path.absolute(), "label": label})


def export(scan: parts.Scan, out: Path, format: str, source: Path | None = None, overwrite: bool = False) -> Job[Any]:
    """Starts `innerear.export_result`. `source` is its `scan`, the DICOM files."""
    arguments = {"out": out.absolute(), "format": format, "scan": source and source.absolute(), "overwrite": overwrite}
    return _start(scan, "Exporting", "export", arguments)


def _start(scan: parts.Scan, stage: str, task: str, arguments: dict[str, Any]) -> Job[Any]:
    if not (result := whole_result(scan)):
        raise InputError(f"{scan.GetName()} has no current result. Analyse it first.")
    job: Job[Any] = Job(scan)
    send(result, job.folder)
    return job.start(stage, task, arguments, lambda answer: answer)


def whole_result(scan: parts.Scan) -> Result | None:
    """The current one with its images, and with any outline as it now stands in the Segment Editor."""
    outlines.adopt_edits(scan)
    watcher().update_now()
    return results.current(scan, images=True)


def send(result: Result, job_folder: Path) -> None:
    """Writes the result where a worker's task reads it."""
    images = {f"{side}/{name}.nrrd": image for side, ear in result.ears.items() for name, image in ear.images.items()}
    for name, image in images.items():
        (job_folder / RESULT / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(job_folder / RESULT / name, image)
    (job_folder / RESULT).mkdir(exist_ok=True)
    (job_folder / RESULT / SUMMARY).write_text(to_text(result, Contents(list(images))), encoding="utf-8")
