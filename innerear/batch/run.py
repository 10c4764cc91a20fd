"""Analyses many scans, and on a second run only those that are left. Workers compute; this process alone writes."""

import os
import shutil
import traceback
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from .. import __version__
from ..analysis import PathLike, analyze, check_options
from ..bundle.bundle import SHIPPED_BUNDLE, Bundle, load_bundle
from ..catalogue.landmarks import SIDES
from ..core.digests import digest
from ..core.errors import InputError
from ..core.progress import Progress, ProgressBar, no_progress
from ..core.workers import run_locally, run_on_cluster
from ..networks.devices import choose_device, on_cpu_if_full
from ..records.result import Result
from ..storage import result_folder as folders
from ..storage.name_maps import SHIPPED_MAPS, load_name_map
from .inputs import Scan, find_scans, name_cases
from .summary_table import Row, result_rows, rows_without_result, write_summary

CRASHED = "The worker died on this scan, perhaps for lack of memory. Run the command again, with fewer --jobs."
TAKEN = "This case's folder holds the result of another scan. Choose another case name, or pass --overwrite."
FULL_DISK = 50e6  # bytes free


@dataclass(frozen=True)
class Outcome:
    """What became of one scan."""

    case: str
    scan: Path
    folder: Path | None  # for `load_result`; None if the scan failed
    failure: str | None = None
    reused: bool = False  # an earlier run had done it


@dataclass(frozen=True)
class _Settings:
    name_map: str | None
    model: Path | None
    checksum: str
    device: str
    seed: int
    all_crops: bool
    score: bool


@dataclass(frozen=True)
class _Job:
    case: str
    scan: Scan
    settings: _Settings
    stamp: dict[str, str]  # what the result is made from, as digests


def run_batch(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    name_map: PathLike | None = None,
    model: PathLike | None = None,
    device: str = "auto",
    seed: int = 0,
    all_crops: bool = False,
    overwrite: bool = False,
    progress: Progress | None = ProgressBar(),  # noqa: B008
    score: bool = True,
) -> list[Outcome]:
    """Writes a result folder for each scan, and `summary.csv`. A scan that fails does not stop the rest.

    Args:
        inputs: Image files, folders of scans, and CSV lists.
        out: The folder for all results.
        jobs: How many worker processes to start here.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        overwrite: Does every scan again. Corrected landmark files stay.
        progress: Called after each scan; None for silence.

    The other arguments are those of `analyze`.
    """
    report, out = progress or no_progress, Path(out).absolute()
    if jobs < 1:
        raise InputError(f"The number of jobs is {jobs}. Use 1 or more.")
    check_options(seed=seed)
    choose_device("cpu" if scheduler and device == "cuda" else device)
    folders.check_free(out, overwrite=True)
    model = None if model is None else Path(model).absolute()
    name_map = str(name_map if name_map in SHIPPED_MAPS else Path(name_map).absolute()) if name_map else None
    settings = _Settings(name_map, model, load_bundle(model or SHIPPED_BUNDLE).checksum, device, seed, all_crops, score)

    report("Looking for scans", 0.0)
    planned = [_plan(case, scan, settings, out / case) for case, scan in list_cases(inputs, out).items()]
    ledger = _Ledger(out, planned)
    left = [job for job in planned if overwrite or not ledger.settle(job)]
    ledger.save()

    report(f"0 of {len(left)} scans", 0.0 if left else 1.0)
    answers = run_on_cluster(_analyze, left, scheduler) if scheduler else run_locally(_analyze, left, jobs)
    try:
        with closing(answers):
            for done, (job, answer) in enumerate(answers, start=1):
                ledger.record(job, answer or CRASHED)
                report(f"{done} of {len(left)} scans", done / len(left))
    finally:
        ledger.save()
    return [ledger.outcomes[job.case] for job in planned]


def list_cases(inputs: PathLike | Iterable[PathLike], out: PathLike) -> dict[str, Scan]:
    """The scans of a batch by case name. Nothing in `out` holds this key."""

    def owner_of(name: str) -> str | None:
        folder = Path(out) / name
        is_taken = folder.is_file() or (folder / folders.SUMMARY).exists()
        return folders.read_stamp(folder).get("scan", "another" if is_taken else None)

    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if not (scans := find_scans(map(Path, paths), Path(out).absolute())):
        raise InputError("The inputs list no scans. Give image files, folders, or a CSV list with a row per scan.")
    return name_cases(scans, owner_of)


def _files(scan: Scan) -> list[Path]:
    """With the file that holds the voxels, where the format keeps them apart from the header."""
    detached = scan.path.suffix.lower() in (".mhd", ".nhdr", ".hdr")
    endings = (".raw", ".zraw", ".raw.gz", ".img", ".img.gz") if detached else ()
    return [*map(Path, scan.dicom)] or [scan.path, *map(scan.path.with_suffix, endings)]


def _plan(case: str, scan: Scan, settings: _Settings, folder: Path) -> _Job:
    """With the head landmarks that were corrected in the case's folder, if that was done on this very scan."""
    stamp, earlier = _stamp(scan, settings), folders.read_stamp(folder)
    corrected = folder / folders.CORRECTED["head"]
    is_same_scan = all(earlier.get(key) == stamp[key] for key in ("scan", "files"))
    if is_same_scan and not scan.landmarks and folders.states_file(corrected).exists():
        with suppress(FileNotFoundError):
            points = digest(corrected.read_bytes())
            # The panel saves corrections only beside a result of their own scan.
            is_newer = corrected.stat().st_mtime_ns > (folder / folders.STAMP).stat().st_mtime_ns
            if is_newer or earlier.get("corrections") == points:
                return _Job(case, replace(scan, landmarks=corrected), settings, stamp | {"corrections": points})
    return _Job(case, scan, settings, stamp)


def _stamp(scan: Scan, settings: _Settings) -> dict[str, str]:
    def version(file: Path | None) -> tuple[int, int] | None:
        try:
            return (file.stat().st_size, file.stat().st_mtime_ns) if file else None
        except OSError:
            return None

    landmarks = scan.landmarks and (version(scan.landmarks), settings.name_map and load_name_map(settings.name_map))
    options = __version__, settings.checksum, settings.seed, settings.all_crops, settings.score, landmarks
    return {
        "scan": scan.key,
        "place": digest(str(scan.path)),
        "files": digest(*map(version, _files(scan))),
        "options": digest(*options),
    }


class _Ledger:
    """Keeps the output folder and its summary in step with the answers."""

    def __init__(self, out: Path, jobs: list[_Job]) -> None:
        self.out = out
        self.outcomes: dict[str, Outcome] = {}
        self._rows: dict[str, list[Row]] = {job.case: self._without_result(job, "waiting") for job in jobs}
        with suppress(OSError):  # saving the summary names the cause
            out.mkdir(parents=True, exist_ok=True)
        folders.clear_unfinished(out)

    def settle(self, job: _Job) -> bool:
        """Whether the job needs no work: it is done already, or its folder is another scan's."""
        folder = self.out / job.case
        stamp = folders.read_stamp(folder)
        if (folder / folders.SUMMARY).exists() and stamp.get("place") != job.stamp["place"]:
            self._fail(job, TAKEN)
            return True
        if stamp != job.stamp:
            return False
        try:
            result = folders.load_result(folder, images=False)
        except InputError:
            return False
        self._succeed(job, result, reused=True)
        return True

    def record(self, job: _Job, answer: Result | str) -> None:
        folder = self.out / job.case
        if isinstance(answer, str):
            self._drop_outdated(job)
            return self._fail(job, answer)
        try:
            folders.write_result(answer, folder, job.stamp)
        except InputError:
            self._fail(job, "The result could not be written. Check the free space and permissions.")
            if shutil.disk_usage(self.out).free < FULL_DISK:
                raise
        else:
            self._succeed(job, answer, reused=False)

    def save(self) -> None:
        write_summary(self.out, self._rows.values())

    def _succeed(self, job: _Job, result: Result, reused: bool) -> None:
        self._rows[job.case] = result_rows(job.case, result)
        self.outcomes[job.case] = Outcome(job.case, job.scan.path, self.out / job.case, reused=reused)

    def _fail(self, job: _Job, reason: str) -> None:
        self._rows[job.case] = self._without_result(job, "failed", reason)
        self.outcomes[job.case] = Outcome(job.case, job.scan.path, None, reason)

    def _drop_outdated(self, job: _Job) -> None:
        """The result of a file that has since changed would pass for this one's."""
        earlier = folders.read_stamp(self.out / job.case).get("files")
        if earlier not in (None, job.stamp["files"]) and job.scan.path.exists():
            with suppress(OSError):
                folders.remove_result(self.out / job.case)

    @staticmethod
    def _without_result(job: _Job, status: str, reason: str | None = None) -> list[Row]:
        return rows_without_result(job.case, [job.scan.side] if job.scan.side else SIDES, status, reason)


def _analyze(job: _Job) -> Result | str:
    """Runs in a worker, and gives the result or the reason why there is none."""
    scan, settings = job.scan, job.settings
    try:
        return analyze(
            scan.source,
            side=scan.side,
            series=scan.series,
            landmarks=scan.landmarks,
            name_map=settings.name_map,
            model=_bundle(settings),
            seed=settings.seed,
            label=scan.name,
            all_crops=settings.all_crops,
            score=settings.score,
            progress=None,
        )
    except InputError as error:
        return _without_paths(str(error), scan)
    except Exception as error:  # its text may hold a path, so that goes to the terminal only
        traceback.print_exc()
        return f"InnerEar failed on this scan with {type(error).__name__}. Run innerear analyze on it for details."


@lru_cache(maxsize=1)
def _bundle(settings: _Settings) -> Bundle:
    bundle = on_cpu_if_full(load_bundle(settings.model or SHIPPED_BUNDLE).on, choose_device(settings.device))
    if bundle.checksum != settings.checksum:
        raise InputError("The worker has other models than the batch. Install the same version on every machine.")
    return bundle


def _without_paths(reason: str, scan: Scan) -> str:
    """Paths often hold a patient's name."""
    stand_ins = dict.fromkeys(scan.dicom, "one of its files") | {str(scan.path): "the scan"}
    if scan.landmarks:
        stand_ins[str(scan.landmarks)] = "the landmark file"
    for path in sorted(stand_ins, key=len, reverse=True):
        reason = reason.replace(path, stand_ins[path])
    return reason[0].upper() + reason[1:]
