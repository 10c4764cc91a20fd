"""`analyze`: from a user's files and options, through the pipeline, to a result folder."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch

from .bundle.bundle import Bundle
from .bundle.files import SHIPPED_BUNDLE, load_bundle
from .catalogue.landmarks import HEAD, SIDES, NamedPoints, Side
from .choice import best_of_series
from .core.errors import InputError, explain_out_of_memory
from .core.progress import Progress, no_progress, print_progress
from .core.timing import record_timings, timed
from .networks.devices import choose_device, on_cpu_if_full
from .pipeline import Options, run_pipeline
from .read_ahead import ReadAhead
from .records.result import Result
from .scan.read import Reader, Source, open_scan, read_scan
from .scan.volume import Volume
from .storage import result_folder
from .storage.corrected_result import with_saved_corrections
from .storage.corrections import CORRECTED, SavedCorrections, not_applied, record_owners
from .storage.locks import locked
from .storage.markups import read_points
from .storage.result_writer import write_result
from .storage.scan_identity import ScanIdentity, crops_of, scan_digest
from .storage.stamps import Stamp, read_stamp

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Analysis:
    """A result, with what it takes to save it."""

    result: Result
    scan_digest: str
    own_corrections: frozenset[str]  # the groups whose saved corrections were made on this scan


@explain_out_of_memory()
def analyze(
    scan: Source | list[Source] | ReadAhead,
    out: PathLike | None = None,
    *,
    side: Side | None = None,
    series: int | None = None,
    landmarks: PathLike | None = None,
    name_map: PathLike | None = None,
    corrections: NamedPoints | None = None,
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
            Or a list of such series of one head, the most detailed first; a list of paths alone is one DICOM study.
        out: The result folder. Without it nothing is written.
        side: Limits the work to one ear.
        series: The DICOM series number; by default, for each ear the most detailed series that shows it well.
        landmarks: A `.mrk.json` or `.fcsv` file of head landmarks, used instead of searching for them.
        name_map: For landmarks under other names: "roi-paper", or a CSV file.
        corrections: Head landmarks in LPS that replace the agents', by name; None for one that is not visible.
            By default, those that were saved in `out` for this scan.
        model: A model bundle's folder, or a loaded bundle, whose device then counts; by default the shipped one.
        device: "auto", "cpu" or "cuda".
        seed: Sets where the agents start.
        label: Heads each page of the report.
        all_crops: Also crops the tight box and the 80 mm cube.
        overwrite: Replaces a result in `out`. All other files stay.
        progress: Called at each stage; None for silence.
        score: False stops after the ROIs, as `extract_rois` does.
    """
    report, folder = progress or no_progress, None if out is None else Path(out)
    check_options(side, seed)
    if unknown := sorted(set(corrections or ()) - set(HEAD)):
        raise InputError(f"{unknown[0]!r} is not a head landmark. Use these names: {', '.join(HEAD)}.")
    with ExitStack() as held:
        saved, timings = SavedCorrections(), held.enter_context(record_timings())
        if folder:
            result_folder.check_free(folder, overwrite=True)
            held.enter_context(locked(folder))
            result_folder.check_replaceable(folder, result_folder.main_files(score))
            result_folder.check_free(folder, overwrite)
            saved = SavedCorrections.of_folder(folder)
        if landmarks is not None or corrections is not None:
            saved = SavedCorrections(saved.scans)
        given = None if landmarks is None else read_points(Path(landmarks), HEAD, name_map)
        options = Options(seed, score, all_crops, given, label, corrections=corrections or {})
        with timed("Loading the models"):
            bundle = model if isinstance(model, Bundle) else load_bundle(Path(model or SHIPPED_BUNDLE))
        chosen = bundle.device if isinstance(model, Bundle) else choose_device(device)
        analysis = run_analysis(_readers(scan, series), side, bundle, chosen, options, saved, report)
        if folder:
            report("Writing the result", 0.95)
            if landmarks is not None and Path(landmarks).resolve() == (folder / CORRECTED["head"]).resolve():
                analysis = replace(analysis, own_corrections=analysis.own_corrections | {"head"})
            analysis = replace(analysis, result=save_analysis(analysis, folder, saved, _kept_stamp(folder, analysis)))
    report("Done", 1.0)
    return replace(analysis.result, timings=timings)


extract_rois = partial(analyze, score=False)
extract_rois.__doc__ = "Like `analyze`, with the same arguments, but stops after the ROIs."


def check_options(side: Side | None = None, seed: int = 0) -> None:
    if side not in (None, *SIDES):
        raise InputError(f"Unknown side {side!r}. Use right or left.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Use 0 or more.")


def run_analysis(
    series: Sequence[Reader],
    side: Side | None,
    bundle: Bundle,
    device: torch.device,
    options: Options,
    saved: SavedCorrections,
    report: Progress,
) -> Analysis:
    """The part of `analyze` that touches no output, which a batch's workers run.

    Args:
        series: From `open_scan`. The first that can be read identifies the scan.
        side: None for both ears.
        bundle: The models.
        device: Where they run.
        options: The pipeline's.
        saved: The output folder's corrections. The head's are used if they were made on this scan.
        report: Called at each stage.
    """
    digest, own, options = "", frozenset[str](), replace(options, side=side)

    def identify(volume: Volume) -> None:
        nonlocal digest, own, options
        digest = scan_digest(volume)
        own = frozenset(group for group, earlier in saved.scans.items() if earlier.matches(volume, digest))
        if "head" in own and saved.head:
            report("Using the corrected head landmarks", 0.2)
            options = replace(options, corrections=saved.head)

    def examine(read: Reader, sides: Sequence[Side]) -> Result:
        report("Reading the scan", 0.0)
        with timed("Reading"):
            volume = read()
            if not digest:
                identify(volume)
        here = options if len(series) == 1 else replace(options, corrections=_inside(volume, options.corrections))
        return on_cpu_if_full(lambda each: run_pipeline(volume, bundle.on(each), sides, here, report), device)

    result = best_of_series(series, (side,) if side else SIDES, examine)
    return Analysis(result, digest, own)


def _inside(volume: Volume, corrections: NamedPoints) -> NamedPoints:
    """A point that was corrected in one ear's series may lie outside the other's."""
    return {name: point for name, point in corrections.items() if not point or volume.contains(np.array(point))}


@timed("Report and files")
def save_analysis(analysis: Analysis, folder: Path, saved: SavedCorrections, stamp: Stamp | None) -> Result:
    """Writes and returns the result with the ears' saved corrections. Warns of each file that it does not follow.

    Args:
        analysis: From `run_analysis`.
        folder: The result folder.
        saved: What `run_analysis` was given.
        stamp: Marks the folder as a batch's case.
    """
    record_owners(folder, analysis.scan_digest, analysis.own_corrections)
    result = with_saved_corrections(analysis.result, folder, analysis.own_corrections)
    write_result(result, folder, analysis.scan_digest, stamp)
    others = [not_applied(folder / CORRECTED[group]) for group in saved.scans if group not in analysis.own_corrections]
    for warning in filter(None, [*others, saved.unreadable]):
        logging.getLogger("innerear").warning(warning)
    return result


@timed("Reading")
def _readers(scan: Source | list[Source] | ReadAhead, series: int | None) -> list[Reader]:
    if isinstance(scan, ReadAhead):
        return scan.readers()
    if isinstance(scan, list) and not all(isinstance(each, str | os.PathLike) for each in scan):
        return [partial(read_scan, each, series) for each in scan]
    return open_scan(cast(Source, scan), series)


def _kept_stamp(folder: Path, analysis: Analysis) -> Stamp | None:
    """A batch's case stays that batch's if the scan is the same, but no longer counts as done."""
    if not (stamp := read_stamp(folder)):
        return None
    is_same_scan = stamp.scan_digest == analysis.scan_digest or _shares_crops(folder, analysis)
    return replace(stamp, options="") if is_same_scan else None


def _shares_crops(folder: Path, analysis: Analysis) -> bool:
    """Whether the folder's result, which may be too old to have a digest, shows the same ears."""
    try:
        earlier = ScanIdentity.of_result(result_folder.read_result(folder), None)
    except InputError:
        return False
    return any(earlier.matches(crop, analysis.scan_digest) for crop in crops_of(analysis.result).values())
