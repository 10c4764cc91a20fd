"""What a job can ask for. Each task gets the job's folder, and imports torch only if it needs it."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import innerear
from innerear.batch.inputs import find_scans
from innerear.catalogue.landmarks import HEAD, NamedPoints, from_named, located_sides
from innerear.core.atomic import atomic_write
from innerear.core.codec import decode, encode
from innerear.core.digests import digest
from innerear.core.errors import InputError
from innerear.records.review import Review
from innerear.roi.boxes import CROP_SPACINGS, crop_box, ear_boxes
from innerear.roi.pose import head_pose
from innerear.scan.files import files_under
from innerear.scan.headers import DicomFrame, frames_in
from innerear.scan.intensity import to_hounsfield
from innerear.scan.read import Source, open_scan, read_scan
from innerear.scan.series import ranked_stacks
from innerear.scan.volume import Volume
from innerear.storage.result_folder import read_result
from innerear.storage.training_case import Labels, write_training_case

from . import RESULT, scan_file
from .origin import Origin
from .progress import report, report_stage

NO_GPU = "PyTorch finds no CUDA graphics card"


def read(folder: Path, source: str | list[str], series: int | None) -> dict[str, Any]:
    """Reads the most detailed series into the job's folder. Returns its origin, and the other series by title."""
    frames = frames_in(map(Path, source) if isinstance(source, list) else files_under(Path(source)))
    stacks = ranked_stacks(frames, series) if frames else []
    readers = open_scan(_files(stacks[0]) if stacks else str(source), series)
    scan = readers[0]()
    scan_file.write(folder, scan)
    files = [*map(str, _files(frames))] or [str(source)]
    return {
        "origin": encode(Origin.of(files, series, scan)) if len(stacks or readers) > 1 else None,
        "other_series": {_title(stack, stacks): _files(stack) for stack in stacks[1:]},
    }


def _files(frames: list[DicomFrame]) -> list[Path]:
    return sorted({frame.path for frame in frames})


def _title(stack: list[DicomFrame], stacks: list[list[DicomFrame]]) -> str:
    layout, thickness = stack[0].layout, stack[0].thickness
    same_series = [id(each) for each in stacks if each[0].layout.number == layout.number]
    part = f" (stack {same_series.index(id(stack)) + 1})" if len(same_series) > 1 else ""
    return (
        f"series {layout.number}{part}: {len(stack)} slices of {thickness:g} mm, {layout.pixel_spacing[0]:g} mm pixels"
    )


def list_scans(folder: Path, scans: str, out: str) -> list[dict[str, Any]]:
    """A case's name comes from the scan's contents: it tells nothing of the patient, and stays if the folder moves."""
    found = [scan for scan in find_scans([Path(scans)], Path(out)) if scan.dicom or scan.path.is_file()]
    return [
        {
            # Qt and VTK take only valid Unicode, which a file name on Linux need not be.
            "title": str(scan.path.relative_to(Path(scans).parent)).encode(errors="replace").decode(),
            "source": scan.dicom or scan.path,
            "case": f"case_{(scan.study or _image_key(scan.path, Path(scans)))[:12]}",
        }
        for scan in found
    ]


def _image_key(path: Path, folder: Path) -> str:
    with path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return digest(path.relative_to(folder).as_posix(), file.read(1 << 20))


def simulate(folder: Path) -> dict[str, Any]:
    from innerear.simulate.cases import simulate_head

    scan_file.write(folder, simulate_head(0, {"left": "cochlear_aplasia"}).scan)
    return {}


def analyze(
    folder: Path, out: str | None, model: str | None, device: str, corrections: Any, origin: Any = None, **options: Any
) -> None:
    """Analyses the scan in the job's folder; or the files of its `origin`, so that each ear gets its best series."""
    from innerear.bundle.files import SHIPPED_BUNDLE, kept_bundle
    from innerear.storage.result_writer import write_result

    scan, series = _source(scan_file.read_and_delete(folder), decode(Origin | None, origin))
    options |= {"series": series, "corrections": decode(NamedPoints, corrections) or None}
    bundle = kept_bundle(Path(model or SHIPPED_BUNDLE), device)
    result = innerear.analyze(scan, out, model=bundle, progress=report_stage, **options)
    if not out:  # only the scene reads it
        write_result(result, folder / RESULT, with_report=False)
    report(device=_describe_device(result.device, device))


def save_report(folder: Path, path: str, label: str | None) -> None:
    from innerear.export.report import report_html

    result, file = read_result(folder / RESULT), Path(path)
    page = report_html(replace(result, label=label or result.label))
    try:
        with atomic_write(file.parent, [file.name]) as draft:
            (draft / file.name).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def export(folder: Path, **options: Any) -> list[Path]:
    if options["format"] == "dicom" and not find_spec("highdicom"):
        raise InputError('DICOM export needs highdicom. In the Python console, run: pip_install("highdicom")')
    return innerear.export_result(read_result(folder / RESULT), **options)


def follow_corrections(folder: Path, result: str) -> None:
    from innerear.storage import locks, result_writer

    with locks.locked(Path(result)):
        result_writer.follow_corrections(Path(result))


def _source(scan: Volume, origin: Origin | None) -> tuple[Source, int | None]:
    return (origin.source, origin.series) if origin and origin.still_gives(scan) else (scan, None)


def _describe_device(used: str, asked: str) -> str:
    import torch

    if used == "cuda":
        return f"GPU ({torch.cuda.get_device_name()})"
    if asked == "cpu":
        return "CPU"
    cause = "the GPU is too old, busy or out of memory" if torch.cuda.is_available() else NO_GPU
    return f"CPU ({cause})"


def crop(folder: Path, head: Any, size: str) -> None:
    """Writes the crop of each ear that the `head` landmarks locate, in HU, to a folder named after its side."""
    points = from_named(HEAD, decode(NamedPoints, head))
    scan = to_hounsfield(read_scan(scan_file.read_and_delete(folder)), points)
    for side in located_sides(points):
        (folder / side).mkdir()
        box = ear_boxes(points, head_pose(points), side)[size]
        scan_file.write(folder / side, crop_box(box, scan, CROP_SPACINGS[size]))


def save_case(folder: Path, out: str, reviews: Any, labels: Any) -> None:
    scan = read_scan(scan_file.read_and_delete(folder))
    result = read_result(folder / RESULT) if (folder / RESULT).exists() else None
    write_training_case(Path(out), scan, decode(dict[str, Review], reviews), decode(Labels, labels), result)


def batch(folder: Path, inputs: list[str], out: str, **options: Any) -> list[dict[str, Any]]:
    outcomes = innerear.run_batch(inputs, out, progress=report_stage, **options)
    return [vars(outcome) for outcome in outcomes]
