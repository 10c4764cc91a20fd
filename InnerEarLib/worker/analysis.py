"""The command line's pipeline, with an annotator's corrections laid over the head landmarks."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

import innerear
from innerear.agents.head import locate_head
from innerear.bundle.bundle import SHIPPED_BUNDLE, Bundle, load_bundle
from innerear.catalogue.landmarks import HEAD, NamedPoints, from_named, to_named
from innerear.core.geometry import MIRROR, present
from innerear.networks.devices import choose_device, on_cpu_if_full
from innerear.records.result import Result
from innerear.roi.pose import head_pose
from innerear.scan.intensity import to_hounsfield
from innerear.scan.read import read_scan
from innerear.scan.volume import Volume
from innerear.storage.markups import write_points
from innerear.storage.result_folder import check_free, write_result

from . import scan_file
from .certainty import spreads
from .main import report


def analyze(folder: Path, out: str, corrections: NamedPoints, **options: Any) -> dict[str, Any]:
    """Writes the result to `out`. Returns the agents' own head landmarks, and each landmark's spread by group."""
    check_free(Path(out), options.pop("overwrite"))
    scan, bundle = (
        to_hounsfield(read_scan(scan_file.take(folder))),
        load_bundle(Path(options.pop("model") or SHIPPED_BUNDLE)),
    )
    chosen = choose_device(options["device"])
    report(device=_describe(chosen, options["device"]))
    result, answer = on_cpu_if_full(lambda each: _analyze(folder, scan, bundle.on(each), corrections, options), chosen)
    if result.device != chosen.type:
        report(device="CPU (the GPU ran out of memory)")
    write_result(result, Path(out))
    return answer


def _analyze(
    folder: Path, scan: Volume, bundle: Bundle, corrections: NamedPoints, options: dict[str, Any]
) -> tuple[Result, dict[str, Any]]:
    predictions = None
    if corrections:
        report(stage="Applying the corrected landmarks", done=0.05)
        predictions = to_named(HEAD, locate_head(bundle.head, scan, options["seed"]))
        options["landmarks"] = folder / "head.mrk.json"
        write_points(options["landmarks"], predictions | corrections)
    result = innerear.analyze(scan, model=bundle, progress=_progress, **options)
    predictions = predictions or result.head_landmarks

    report(stage="Ranking the landmarks by certainty", done=0.9)
    points = from_named(HEAD, predictions | corrections)
    axes = head_pose(points).axes if present(points).sum() > 3 else np.eye(3)
    by_group = {"head": spreads(bundle.head, scan, predictions, axes)}
    for side, ear in result.ears.items():
        by_group[side] = spreads(bundle.ear.agents, scan, ear.landmarks, axes @ MIRROR if side == "left" else axes)
    return result, {"head": predictions, "spreads": by_group}


def _progress(stage: str, done: float) -> None:
    """The pipeline is the middle of the job, so its end is not reported."""
    if done < 1:
        report(stage=stage, done=0.1 + 0.8 * done)


def _describe(device: torch.device, asked: str) -> str:
    if device.type == "cuda":
        return f"GPU ({torch.cuda.get_device_name(device)})"
    return "CPU" if asked == "cpu" else "CPU (PyTorch finds no CUDA graphics card)"
