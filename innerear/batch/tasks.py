"""One case's work: what a worker is sent, and what it does with it."""

import traceback
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ..analysis import Analysis, run_analysis
from ..bundle.bundle import Bundle
from ..bundle.files import SHIPPED_BUNDLE, load_bundle
from ..catalogue.landmarks import HEAD
from ..core.errors import InputError, explain_out_of_memory
from ..core.progress import no_progress
from ..networks.devices import choose_device, on_cpu_if_full
from ..pipeline import Options
from ..scan.read import open_scan
from ..storage.corrections import SavedCorrections
from ..storage.markups import read_points
from .inputs import CohortScan


@dataclass(frozen=True)
class Settings:
    """What all cases of a batch share."""

    name_map: str | None
    model: Path | None
    checksum: str  # of the model
    device: str
    seed: int
    all_crops: bool
    score: bool


@dataclass(frozen=True)
class CaseTask:
    case: str
    scan: CohortScan
    settings: Settings
    score: bool  # also under --roi-only, for a case that has verdicts
    saved: SavedCorrections
    file_versions: str  # from before the scan was read


@dataclass(frozen=True)
class Answer:
    analysis: Analysis
    content: str  # the digest of the files that were read


def run_task(task: CaseTask) -> Answer | str:
    """Runs in a worker, and gives the answer or the reason why there is none."""
    try:
        with explain_out_of_memory():
            content = task.scan.content
            return Answer(_analyse(task), content)
    except InputError as error:
        return _without_paths(str(error), task.scan)
    except Exception as error:  # its text may hold a path, so that goes to the terminal only
        traceback.print_exc()
        return f"InnerEar failed on this scan with {type(error).__name__}. Run innerear analyze on it for details."


def _analyse(task: CaseTask) -> Analysis:
    scan, settings = task.scan, task.settings
    given = read_points(scan.landmarks, HEAD, settings.name_map) if scan.landmarks else None
    options = Options(settings.seed, task.score, settings.all_crops, given, scan.name or task.case)
    bundle, series = _bundle(settings), open_scan(scan.source, scan.series)
    return run_analysis(series, scan.side, bundle, bundle.device, options, task.saved, no_progress)


@lru_cache(maxsize=1)
def _bundle(settings: Settings) -> Bundle:
    bundle = on_cpu_if_full(load_bundle(settings.model or SHIPPED_BUNDLE).on, choose_device(settings.device))
    if bundle.checksum != settings.checksum:
        raise InputError("The worker has other models than the batch. Install the same version on every machine.")
    return bundle


def _without_paths(reason: str, scan: CohortScan) -> str:
    """Paths often hold a patient's name."""
    stand_ins = dict.fromkeys(map(str, scan.files), "one of its files") | {str(scan.path): "the scan"}
    if scan.landmarks:
        stand_ins[str(scan.landmarks)] = "the landmark file"
    for path in sorted(stand_ins, key=len, reverse=True):
        reason = reason.replace(path, stand_ins[path])
    return reason[0].upper() + reason[1:]
