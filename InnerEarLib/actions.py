"""The work that both modules start. Each function returns at once, with a job that a script can wait for."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from innerear.catalogue.landmarks import NamedPoints
from innerear.core.errors import InputError
from innerear.records.result import Result
from innerear.records.review import corrections

from . import landmarks, parts, results, scans, views
from .coordinates import Fingerprint
from .jobs import Job, check_idle
from .pytorch import require_torch
from .watcher import watcher
from .worker import scan_file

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
    """A list holds the files of one DICOM study."""
    return _load(name, "Reading the scan", "read", {"source": source, "series": series})


def open_sample() -> Job[Opened]:
    return _load(SAMPLE, "Simulating a head with no left cochlea", "simulate", {})


def _load(name: str, stage: str, task: str, arguments: dict[str, Any]) -> Job[Opened]:
    job: Job[Opened] = Job()

    def finish(other_series: dict[str, list[str]] | None) -> Opened:
        scan = scans.add(scan_file.take(job.folder), name)
        views.use_bone_window(scan)
        views.show_scan(scan)
        return Opened(scan, other_series or {})

    return job.start(stage, task, arguments, finish)


def job_on(scan: parts.Scan) -> Job:
    """A job whose folder holds the scan."""
    watcher().settle()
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
    """Head landmarks that someone has reviewed are used as they stand. The others are searched for again."""
    check_idle()
    scans.check(scan)
    require_torch()
    job = job_on(scan)
    sent, corrected = Fingerprint.of(scan), corrections(landmarks.read(scan, "head"))
    folder = job.folder / "result" if out is None else Path(out).absolute()

    def finish(answer: dict[str, Any]) -> Result:
        if not sent.matches(Fingerprint.of(scans.check(scan))):
            raise InputError(f"{scan.GetName()} was moved or changed during the run. Run it again.")
        predictions: NamedPoints = {name: point and tuple(point) for name, point in answer["head"].items()}
        result = results.store(scan, folder, predictions | corrected)
        landmarks.predict(scan, "head", predictions, answer["spreads"]["head"])
        for side, ear in result.ears.items():
            if ear.status != "located":
                landmarks.predict(scan, side, ear.landmarks, answer["spreads"][side])
        watcher().settle()
        return result

    options = {"model": model, "device": device, "seed": seed, "overwrite": overwrite, "score": score}
    return job.start("Starting PyTorch", "analyze", {"out": folder, "corrections": corrected, **options}, finish)


def run_batch(inputs: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> Job[list[SimpleNamespace]]:
    check_idle()
    require_torch()
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    job: Job[list[SimpleNamespace]] = Job()
    arguments = {"inputs": [Path(path).absolute() for path in paths], "out": Path(out).absolute(), **options}
    return job.start(
        "Starting PyTorch", "batch", arguments, lambda outcomes: [SimpleNamespace(**each) for each in outcomes]
    )
