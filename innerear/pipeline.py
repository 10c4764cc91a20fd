"""scan -> head landmarks -> pose -> ear ROIs -> ear landmarks -> scores, heatmap, measurements -> result"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk
import torch

from . import __version__
from .agents.recognition import given_head, search_head
from .anomaly.examination import SCORED_ROWS
from .assessment import assess
from .bundle.bundle import Bundle
from .catalogue.landmarks import HEAD, NamedPoints, Side, located_sides, named_values, temporal_bone_rows, to_named
from .core.geometry import transform
from .core.progress import Progress
from .records.result import Ear, Head, Result, ScanGeometry
from .roi.boxes import CROP_SPACINGS, crop_box, ear_boxes, ear_frame
from .roi.plausibility import shows_head, why_not_found
from .roi.pose import head_pose
from .scan import quality
from .scan.volume import Volume


@dataclass(frozen=True)
class Options:
    seed: int = 0
    score: bool = True
    all_crops: bool = False
    landmarks: np.ndarray | None = None
    label: str | None = None
    corrections: NamedPoints = field(default_factory=dict)


def run_pipeline(volume: Volume, bundle: Bundle, sides: Sequence[Side], options: Options, report: Progress) -> Result:
    seed, given = options.seed, options.landmarks
    report("Finding the head landmarks", 0.25)
    if given is None:
        head = search_head(bundle.head, volume, options.corrections, seed)
    else:
        head = given_head(bundle.head, volume, given)
    volume, points = head.scan, head.landmarks

    ears: dict[Side, Ear] = {}
    for each in sides:
        report(f"Examining the {each} ear", 0.5 if each == "right" else 0.75)
        ear = _locate_ear(volume, points, each, list(CROP_SPACINGS) if options.all_crops else ["small"])
        if options.score and ear.status == "located":
            ear = _score_ear(ear, volume, points, each, bundle, seed)
        ears[each] = replace(ear, series=volume.series)

    return Result(
        head=_describe_head(points, given is not None or bool(options.corrections)),
        predicted_head=to_named(HEAD, head.search.landmarks) if head.search else {},
        head_spreads=named_values(HEAD, head.search.spreads, head.search.landmarks) if head.search else {},
        ears=ears,
        scan=_describe_scan(volume),
        model={"name": bundle.name, "checksum": bundle.checksum},
        versions=_versions(),
        device=bundle.head.device.type,
        seed=seed,
        normal_scores=bundle.calibration.normal_scores,
        label=options.label,
        landmark_sets={name: each.locate(volume, points, seed) for name, each in bundle.landmark_sets.items()},
    )


def _locate_ear(scan: Volume, points: np.ndarray, side: Side, crops: Sequence[str]) -> Ear:
    if side not in located_sides(points):
        reasons = why_not_found(points, side, scan), quality.likely_fault(scan)
        return Ear("not_assessable", " ".join(filter(None, reasons)))
    boxes = ear_boxes(points, head_pose(points), side)
    images = {
        "roi" if name == "small" else f"roi_{name}": crop_box(boxes[name], scan, CROP_SPACINGS[name]).to_image()
        for name in crops
    }
    own = {name: point for name, point in to_named(HEAD, points).items() if name.startswith(side)}
    return Ear("located", head_landmarks=own, boxes=boxes, images=images)


def _score_ear(ear: Ear, scan: Volume, points: np.ndarray, side: Side, bundle: Bundle, seed: int) -> Ear:
    frame = ear_frame(points, head_pose(points), side)
    labyrinth = np.vstack(
        [transform(frame, bundle.ear.mean_positions[SCORED_ROWS]), points[temporal_bone_rows(side)[3]]]
    )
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
