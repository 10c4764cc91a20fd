"""What a job can ask for. Each task gets the job's folder, and imports torch only if it needs it."""

from pathlib import Path
from typing import Any

import innerear
from innerear.batch.inputs import find_scans
from innerear.core.digests import digest
from innerear.records.result import Box
from innerear.records.review import from_plain
from innerear.roi.boxes import CROP_SPACINGS, crop_box
from innerear.scan.headers import DicomFrame
from innerear.scan.intensity import to_hounsfield
from innerear.scan.read import read_scan
from innerear.scan.series import files_under, frames_in, ranked_stacks
from innerear.storage.training_case import Labels, write_training_case

from . import scan_file
from .main import report


def read(folder: Path, source: str | list[str], series: int | None) -> dict[str, list[Path]]:
    """Reads the most detailed series. Returns the files of the others by title, since each ear may have its own."""
    files = map(Path, source) if isinstance(source, list) else files_under(Path(source))
    frames = frames_in(files)
    stacks = ranked_stacks(frames, series) if frames else []
    scan_file.write(folder, read_scan(_files(stacks[0]) if stacks else str(source), series))
    return {_title(stack): _files(stack) for stack in stacks[1:]}


def _files(stack: list[DicomFrame]) -> list[Path]:
    return sorted({frame.path for frame in stack})


def _title(stack: list[DicomFrame]) -> str:
    layout, thickness = stack[0].layout, stack[0].thickness
    return f"series {layout.number}: {len(stack)} slices of {thickness:g} mm, {layout.pixel_spacing[0]:g} mm pixels"


def list_scans(folder: Path, scans: str, out: str) -> list[dict[str, Any]]:
    """A case's name comes from the scan's contents: it tells nothing of the patient, and stays if the folder moves."""
    found = [scan for scan in find_scans([Path(scans)], Path(out)) if scan.dicom or scan.path.is_file()]
    return [
        {
            "title": str(scan.path.relative_to(Path(scans).parent)),
            "source": scan.dicom or scan.path,
            "case": f"case_{(scan.study or _image_key(scan.path, Path(scans)))[:12]}",
        }
        for scan in found
    ]


def _image_key(path: Path, folder: Path) -> str:
    with path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return digest(path.relative_to(folder).as_posix(), file.read(1 << 20))


def simulate(folder: Path) -> None:
    from innerear.simulate.cases import simulate_head

    scan_file.write(folder, simulate_head(0, {"left": "cochlear_aplasia"}).scan)


def analyze(folder: Path, **arguments: Any) -> dict[str, Any]:
    from . import analysis

    return analysis.analyze(folder, **arguments)


def crop(folder: Path, boxes: dict[str, dict[str, Any]], size: str) -> None:
    scan = to_hounsfield(read_scan(scan_file.take(folder)))
    for side, box in boxes.items():
        (folder / side).mkdir()
        scan_file.write(folder / side, crop_box(Box(**box), scan, CROP_SPACINGS[size]))


def save_case(folder: Path, out: str, reviews: dict[str, Any], labels: dict[str, Any]) -> None:
    marks = {group: from_plain(review, group) for group, review in reviews.items()}
    write_training_case(Path(out), read_scan(scan_file.take(folder)), marks, Labels(**labels))


def batch(folder: Path, inputs: list[str], out: str, **options: Any) -> list[dict[str, Any]]:
    outcomes = innerear.run_batch(inputs, out, progress=lambda stage, done: report(stage=stage, done=done), **options)
    return [vars(outcome) for outcome in outcomes]
