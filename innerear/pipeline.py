"""scan -> head landmarks -> pose -> ear ROIs -> ear landmarks -> scores, heatmap, anatomy -> findings -> result"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import SimpleITK as sitk
import torch

from . import __version__
from .agents.crop import is_crop, locate_crop
from .agents.recognition import RecognisedHead, given_head, search_head
from .assessment import assess, measure_only
from .bundle.bundle import Bundle
from .catalogue.landmarks import (
    HEAD,
    NamedPoints,
    Side,
    from_named,
    located_sides,
    named_values,
    temporal_bone_rows,
    to_named,
)
from .core.geometry import transform
from .core.progress import Progress
from .core.timing import timed
from .networks.devices import reproducible, side_by_side
from .records.result import WORK_UP, Ear, Head, NormalRanges, Result, ScanGeometry
from .roi.boxes import CROP_SPACINGS, context_crop, crop_box, ear_boxes, ear_frame
from .roi.plausibility import out_of_field, shows_head
from .roi.pose import head_pose
from .scan import quality
from .scan.volume import Volume

NO_HEAD_AGENTS = "These models have no head agents. Place the head landmarks yourself and pass them with --landmarks."
NEEDS_SIDE = "The field is too small to find a temporal bone in. For a crop of the labyrinth alone, give its --side."
NOT_FOUND = (
    "The temporal bone was not found. The scan must be a CT that covers this ear, with its orientation "
    "stated correctly. If it is, place the head landmarks yourself and pass them with --landmarks."
)
NO_EAR_AGENTS = "These models have no ear agents. Use a bundle that has."


@dataclass(frozen=True)
class Options:
    """Those of `analyze` that bear on the flow."""

    seed: int = 0
    score: bool = True
    all_crops: bool = False
    landmarks: np.ndarray | None = None  # a user's head landmarks, instead of the search
    label: str | None = None
    corrections: NamedPoints = field(default_factory=dict)  # laid over the agents' own; None is "not visible"
    side: Side | None = None  # as the user gave it; a crop of the labyrinth alone needs it


def run_pipeline(scan: Volume, bundle: Bundle, sides: Sequence[Side], options: Options, report: Progress) -> Result:
    """Analyses one series.

    Args:
        scan: With the grey values that its file states.
        bundle: The models, on the device that is to be used.
        sides: The ears to analyse.
        options: See `Options`.
        report: Called at each stage.
    """
    report("Finding the head landmarks", 0.25)
    crop = None
    with timed("Head search"):
        if is_crop(scan) and options.side and bundle.ear and options.landmarks is None and not options.corrections:
            crop = locate_crop(bundle.ear, scan, options.side, options.seed)
        head = RecognisedHead(crop.scan, crop.head, None) if crop else _find_head(scan, bundle, options)
    scan, points, search = head.scan, head.landmarks, head.search

    def examined(side: Side) -> Ear:
        with timed("ROIs and scan checks"):
            ear = _locate_ear(scan, points, side, bundle, options)
        if crop:
            ear = Ear("not_assessable", crop.reason) if crop.reason else replace(ear, head_landmarks={})
        if options.score and ear.status == "located":
            ear = _score_ear(ear, scan, points, side, bundle, options.seed)
        unscored = {name: "The ear was not scored." for name in WORK_UP if getattr(ear, name) is None}
        return replace(ear, series=scan.series, kernel=scan.kernel, not_assessed=unscored | ear.not_assessed)

    report("Examining both ears" if len(sides) > 1 else f"Examining the {sides[0]} ear", 0.5)
    # An ear that the scan does not show takes no time, and must not take a core.
    shown = [side for side in sides if side in located_sides(points)]
    with reproducible():
        done = dict(zip(shown, side_by_side(examined, shown, bundle.device), strict=True))
    ears = {side: done.get(side) or examined(side) for side in sides}

    used = (bundle.calibration_for(e.examination, e.resolution) for e in ears.values() if e.verdict and e.resolution)
    calibration = next(used, bundle.calibration)

    return Result(
        head=_describe_head(points, is_given=not search or bool(options.corrections)),
        ears=ears,
        scan=_describe_scan(scan),
        model={"name": bundle.name, "checksum": bundle.checksum},
        versions=_versions(),
        device=bundle.device.type,
        seed=options.seed,
        normal_scores=calibration.normal_scores if calibration else [],
        normal_ranges=calibration.ranges if calibration else NormalRanges(),
        label=options.label,
        date=date.today().isoformat(),
        landmark_sets={name: each.locate(scan, points, options.seed) for name, each in bundle.landmark_sets.items()},
        predicted_head=to_named(HEAD, search.landmarks) if search else {},
        head_spreads=named_values(HEAD, search.spreads, search.landmarks) if search else {},
    )


def _find_head(scan: Volume, bundle: Bundle, options: Options) -> RecognisedHead:
    if options.landmarks is not None:
        return given_head(bundle.head, scan, options.landmarks)
    if bundle.head:
        return search_head(bundle.head, scan, options.corrections, options.seed)
    placed = from_named(HEAD, options.corrections)
    return given_head(None, scan, placed) if located_sides(placed) else RecognisedHead(scan, placed, None)


def _locate_ear(scan: Volume, points: np.ndarray, side: Side, bundle: Bundle, options: Options) -> Ear:
    if not bundle.head and not located_sides(points):
        return Ear("not_assessable", NO_HEAD_AGENTS)
    if side not in located_sides(points):
        if reason := out_of_field(points, side, scan):
            return Ear("not_assessable", reason)
        reasons = NEEDS_SIDE if is_crop(scan) else NOT_FOUND, quality.likely_fault(scan)
        return Ear("not_assessable", " ".join(filter(None, reasons)))
    boxes = ear_boxes(points, head_pose(points), side)
    images = {
        "roi" if name == "small" else f"roi_{name}": crop_box(boxes[name], scan, CROP_SPACINGS[name]).to_image()
        for name in (CROP_SPACINGS if options.all_crops else ["small"])
    }
    own = {name: point for name, point in to_named(HEAD, points).items() if name.startswith(side)}
    return Ear("located", head_landmarks=own, boxes=boxes, images=images)


def _score_ear(ear: Ear, scan: Volume, points: np.ndarray, side: Side, bundle: Bundle, seed: int) -> Ear:
    if not bundle.ear:
        return replace(ear, status="not_assessable", reason=NO_EAR_AGENTS)
    frame = ear_frame(points, head_pose(points), side)
    with timed("ROIs and scan checks"):
        canal_peak = points[temporal_bone_rows(side)[3]]
        labyrinth = np.vstack([transform(frame, bundle.ear.mean_labyrinth), canal_peak])
        resolution = quality.resolution_at(scan, labyrinth)
        is_tight = is_crop(scan) and quality.cut_off(scan, labyrinth)
        check = quality.why_unmeasurable if is_tight else quality.why_unscorable
        reason = check(scan, labyrinth, frame[:3, 3], resolution)
    if reason:
        return replace(ear, status="not_assessable", reason=reason, resolution=resolution)
    if is_tight:
        return measure_only(replace(ear, resolution=resolution), scan, frame, bundle, seed)
    with timed("ROIs and scan checks"):
        images = ear.images | {"context": context_crop(frame, scan).to_image()}
    return assess(replace(ear, resolution=resolution, images=images), scan, frame, bundle, seed)


def _describe_head(points: np.ndarray, is_given: bool) -> Head | None:
    if not shows_head(points):
        return None
    pose, named = head_pose(points), to_named(HEAD, points)
    return Head(named, pose.yaw, pose.roll, pose.pitch, pose.method, "given" if is_given else "agents")


def _describe_scan(scan: Volume) -> ScanGeometry:
    thickness = float(scan.slices.thicknesses.max()) if scan.slices else 0
    size, spacing, affine = (tuple(array.ravel().tolist()) for array in (scan.size, scan.spacing, scan.affine))
    return ScanGeometry(size, spacing, affine, thickness or None, scan.series)


def _versions() -> dict[str, str]:
    libraries = {"torch": str(torch.__version__), "numpy": np.__version__, "SimpleITK": sitk.__version__}
    return {"innerear": __version__, **libraries}
