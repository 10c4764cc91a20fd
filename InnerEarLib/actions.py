"""The work that both modules start. Each function returns at once, with a job that a script can wait for."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from innerear.core.codec import decode, encode
from innerear.core.errors import InputError
from innerear.records.result import Result
from innerear.records.review import corrections
from innerear.storage.corrected_result import load_result
from innerear.storage.name_maps import SHIPPED_MAPS

from . import landmarks, matching, outlines, parts, results, scans, views
from .coordinates import Fingerprint
from .jobs import Job, check_idle
from .pytorch import require_torch
from .watcher import watcher
from .worker import RESULT, scan_file
from .worker.origin import Origin

PathLike = str | os.PathLike[str]
SAMPLE = "Simulated head"


@dataclass(frozen=True)
class Opened:
    scan: parts.Scan
    other_series: dict[str, list[str]]  # the files of each, by title


def open_scan(path: PathLike, series: int | None = None) -> Job[Opened]:
    path = Path(path).absolute()
    return open_source(str(path), path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem, series)


def open_source(source: str | list[str], name: str, series: int | None = None) -> Job[Opened]:
    """Loads a path, or a list of one DICOM study's files, as a node of that `name`."""
    return _load(name, "Reading the scan", "read", {"source": source, "series": series})


def open_sample() -> Job[Opened]:
    return _load(SAMPLE, "Simulating a head with no left cochlea", "simulate", {})


def _load(name: str, stage: str, task: str, arguments: dict[str, Any]) -> Job[Opened]:
    job: Job[Opened] = Job()

    def finish(answer: dict[str, Any]) -> Opened:
        scan = scans.add(scan_file.read_and_delete(job.folder), name)
        scans.remember_origin(scan, decode(Origin | None, answer.get("origin")))
        views.use_bone_window(scan)
        views.show_scan(scan)
        return Opened(scan, answer.get("other_series", {}))

    return job.start(stage, task, arguments, finish)


def job_with_scan(scan: parts.Scan) -> Job:
    """A job that is not yet started, with the scan written to its folder."""
    watcher().update_now()
    job: Job = Job(scans.check(scan))
    scans.send(scan, job.folder)
    return job


def analyze(
    scan: parts.Scan,
    out: PathLike | None = None,
    *,
    model: PathLike | None = None,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    score: bool = True,
) -> Job[Result]:
    """Starts `innerear.analyze` on a volume node, and adds the result to the scene when it ends.

    Reviewed head landmarks are used as they stand, and the others are searched for again. The arguments after `scan`
    are those of `innerear.analyze`.
    """
    check_idle()
    scans.check(scan)
    require_torch()
    outlines.adopt_edits(scan)
    job = job_with_scan(scan)
    sent, origin, head = Fingerprint.of(scan), scans.origin(scan), landmarks.read(scan, "head")
    # A point that neither the user nor the agents can see in this series may still be visible in another.
    corrected = {
        name: point for name, point in corrections(head).items() if point or head[name].prediction or not origin
    }
    folder = job.folder / RESULT if out is None else Path(out).absolute()

    def finish(_: None) -> Result:
        if not sent.matches(Fingerprint.of(scans.check(scan))):
            raise InputError(f"{scan.GetName()} was moved or changed during the run. Run it again.")
        result = load_result(folder)
        outlines.adopt_edits(scan)  # the new result replaces the nodes that hold them
        results.store(scan, folder, result, matching.sides_not_shown(scan, result) if origin else [], corrected)
        watcher().update_now()
        return result

    options = {
        "model": model and Path(model).absolute(),
        "device": device,
        "seed": seed,
        "overwrite": overwrite,
        "score": score,
    }
    arguments = {"out": out and folder, "corrections": corrected, "origin": encode(origin), **options}
    return job.start("Starting PyTorch", "analyze", arguments, finish)


def run_batch(inputs: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> Job[list[SimpleNamespace]]:
    """Starts `innerear.run_batch`, whose arguments these are."""
    check_idle()
    require_torch()
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    job: Job[list[SimpleNamespace]] = Job()
    # The worker may have started in another working directory.
    files = {
        k: Path(v).absolute() for k, v in options.items() if k in ("model", "name_map") and v and v not in SHIPPED_MAPS
    }
    options |= files
    arguments = {"inputs": [Path(path).absolute() for path in paths], "out": Path(out).absolute(), **options}
    return job.start(
        "Starting PyTorch", "batch", arguments, lambda outcomes: [SimpleNamespace(**each) for each in outcomes]
    )
