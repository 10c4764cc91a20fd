"""`analyze`: from a user's files and options, through the pipeline, to a result folder."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .bundle.bundle import SHIPPED_BUNDLE, Bundle, load_bundle
from .catalogue.landmarks import HEAD, SIDES, Side
from .choice import best_of_series
from .core.errors import InputError
from .core.progress import Progress, no_progress, print_progress
from .networks.devices import choose_device, on_cpu_if_full
from .pipeline import Options, run_pipeline
from .records.result import Result
from .scan.read import Reader, Source, open_scan
from .storage.markups import read_points
from .storage.result_folder import check_free, write_result

PathLike = str | os.PathLike[str]


def analyze(
    scan: Source,
    out: PathLike | None = None,
    *,
    side: Side | None = None,
    series: int | None = None,
    landmarks: PathLike | None = None,
    name_map: PathLike | None = None,
    model: PathLike | Bundle | None = None,
    device: str = "auto",
    seed: int = 0,
    label: str | None = None,
    all_crops: bool = False,
    overwrite: bool = False,
    progress: Progress | None = print_progress,
    score: bool = True,
) -> Result:
    """Finds both inner ears in a head CT and scores each. Raises `InputError` for input that it refuses.

    Args:
        scan: An image file, a DICOM folder, one file of a series, a SimpleITK image or a `Volume`.
        out: The result folder. Without it nothing is written.
        side: Limits the work to one ear.
        series: The DICOM series number; by default, for each ear the most detailed series that shows it well.
        landmarks: A `.mrk.json` or `.fcsv` file of head landmarks, used instead of searching for them.
        name_map: For landmarks under other names: "roi-paper", or a CSV file.
        model: A model bundle's folder, or a loaded bundle, whose device then counts; by default the shipped one.
        device: "auto", "cpu" or "cuda".
        seed: Sets where the agents start.
        label: Heads each page of the report.
        all_crops: Also crops the tight box and the 80 mm cube.
        overwrite: Replaces a result in `out`. Corrected landmark files stay.
        progress: Called at each stage; None for silence.
        score: False stops after the ROIs, as `extract_rois` does.
    """
    report = progress or no_progress
    check_options(side, seed)
    if out is not None:
        check_free(Path(out), overwrite)
    given = None if landmarks is None else read_points(Path(landmarks), HEAD, name_map)
    options = Options(seed, score, all_crops, given, label)
    loaded = model if isinstance(model, Bundle) else load_bundle(Path(model or SHIPPED_BUNDLE))
    chosen = loaded.head.device if isinstance(model, Bundle) else choose_device(device)

    def examine(read: Reader, sides: Sequence[Side]) -> Result:
        report("Reading the scan", 0.0)
        volume = read()
        return on_cpu_if_full(lambda device: run_pipeline(volume, loaded.on(device), sides, options, report), chosen)

    result = best_of_series(open_scan(scan, series), (side,) if side else SIDES, examine)
    if out is not None:
        report("Writing the result", 0.95)
        write_result(result, Path(out))
    report("Done", 1.0)
    return result


extract_rois = partial(analyze, score=False)
extract_rois.__doc__ = "Like `analyze`, with the same arguments, but stops after the ROIs."


def check_options(side: Side | None = None, seed: int = 0) -> None:
    if side not in (None, *SIDES):
        raise InputError(f"Unknown side {side!r}. Use right or left.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Use 0 or more.")
