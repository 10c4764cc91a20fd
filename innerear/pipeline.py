"""scan -> head landmarks -> pose -> ear ROIs -> ear landmarks -> scores, heatmap, measurements -> result"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from . import __version__
from .agents.head import locate_head
from .anomaly.examination import SCORED_ROWS
from .assessment import assess
from .choice import best_of_series
from .errors import InputError
from .geometry import transform
from .landmarks import HEAD, SIDES, Side, located_sides, temporal_bone_rows, to_named
from .models.bundle import SHIPPED, Bundle, load_bundle
from .progress import Progress, no_progress, print_progress
from .results.folder import check_free, write_result
from .results.markups import read_points
from .results.types import Ear, Head, Result, ScanGeometry
from .roi.boxes import CROP_SPACINGS, ear_boxes, ear_frame
from .roi.plausibility import check_given, shows_head, why_not_found
from .roi.pose import head_pose
from .scan import quality
from .scan.read import Reader, Source, open_scan
from .scan.volume import Volume
from .tensors import choose_device, on_cpu_if_full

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
    loaded = model if isinstance(model, Bundle) else load_bundle(Path(model or SHIPPED))
    chosen = loaded.head.device if isinstance(model, Bundle) else choose_device(device)

    def examine(read: Reader, sides: Sequence[Side]) -> Result:
        report("Reading the scan", 0.0)
        volume = read()
        return on_cpu_if_full(lambda device: examine_with(loaded.on(device), volume, sides), chosen)

    def examine_with(bundle: Bundle, volume: Volume, sides: Sequence[Side]) -> Result:
        report("Finding the head landmarks", 0.25)
        points = locate_head(bundle.head, volume, seed) if given is None else check_given(given, volume)

        ears: dict[Side, Ear] = {}
        for each in sides:
            report(f"Examining the {each} ear", 0.5 if each == "right" else 0.75)
            ear = _locate_ear(volume, points, each, list(CROP_SPACINGS) if all_crops else ["small"])
            if score and ear.status == "located":
                ear = _score_ear(ear, volume, points, each, bundle, seed)
            ears[each] = replace(ear, series=volume.series)

        return Result(
            head=_describe_head(points, given is not None),
            ears=ears,
            scan=_describe_scan(volume),
            model={"name": bundle.name, "checksum": bundle.checksum},
            versions=_versions(),
            device=bundle.head.device.type,
            seed=seed,
            normal_scores=bundle.calibration.normal_scores,
            label=label,
            landmark_sets={name: each.locate(volume, points, seed) for name, each in bundle.landmark_sets.items()},
        )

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


def _locate_ear(scan: Volume, points: np.ndarray, side: Side, crops: Sequence[str]) -> Ear:
    if side not in located_sides(points):
        reasons = why_not_found(points, side, scan), quality.likely_fault(scan)
        return Ear("not_assessable", " ".join(filter(None, reasons)))
    boxes = ear_boxes(points, head_pose(points), side)
    images = {
        "roi" if name == "small" else f"roi_{name}": boxes[name].crop(scan, CROP_SPACINGS[name]).to_image()
        for name in crops
    }
    own = {name: point for name, point in to_named(HEAD, points).items() if name.startswith(side)}
    return Ear("located", head_landmarks=own, boxes=boxes, images=images)


def _score_ear(ear: Ear, scan: Volume, points: np.ndarray, side: Side, bundle: Bundle, seed: int) -> Ear:
    frame = ear_frame(points, head_pose(points), side)
    labyrinth = np.vstack([transform(frame, bundle.ear.homes[SCORED_ROWS]), points[temporal_bone_rows(side)[3]]])
    resolution = quality.resolution_at(scan, labyrinth)
    if reason := quality.why_unscorable(scan, labyrinth, frame[:3, 3], resolution):
        return replace(ear, status="not_assessable", reason=reason, resolution=resolution)
    return assess(replace(ear, resolution=resolution), scan, frame, bundle, seed)


def _describe_head(points: np.ndarray, given: bool) -> Head | None:
    if not shows_head(points):
        return None
    pose = head_pose(points)
    return Head(to_named(HEAD, points), pose.yaw, pose.roll, pose.pitch, pose.method, "given" if given else "agents")


def _describe_scan(scan: Volume) -> ScanGeometry:
    thickness = float(scan.slices.thicknesses.max()) if scan.slices else 0
    size, spacing, affine = (tuple(array.ravel().tolist()) for array in (scan.size, scan.spacing, scan.affine))
    return ScanGeometry(size, spacing, affine, thickness or None, scan.series)


def _versions() -> dict[str, str]:
    libraries = {"torch": str(torch.__version__), "numpy": np.__version__, "SimpleITK": sitk.__version__}
    return {"innerear": __version__, **libraries}
