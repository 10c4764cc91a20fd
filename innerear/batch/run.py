"""Analyses many scans, and on a second run only those that are left. Workers compute; this process alone writes."""

import logging
import os
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path

from ..analysis import PathLike, check_options
from ..bundle.files import SHIPPED_BUNDLE, load_bundle
from ..core.errors import InputError, explain_out_of_memory
from ..core.progress import Progress, ProgressBar, no_progress
from ..core.workers import run_locally, run_on_cluster
from ..networks.devices import choose_device
from ..storage.locks import locked
from ..storage.name_maps import SHIPPED_MAPS, load_name_map
from ..storage.result_folder import check_free
from .case_names import earlier_cases, has_corrections, name_cases
from .inputs import CohortScan, find_scans
from .ledger import Ledger, Outcome, recover_cases
from .tasks import Settings, run_task

CRASHED = "The worker died on this scan, perhaps for lack of memory. Run the command again, with fewer --jobs."


@explain_out_of_memory()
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
    folder_names: bool = False,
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
        folder_names: Names each new DICOM study after its folder, and not by a code.
        overwrite: Does every scan again. Corrected landmark files stay.
        progress: Called after each scan; None for silence.
        score: False stops after the ROIs, except in cases that have verdicts.

    The other arguments are those of `analyze`.
    """
    report, out = progress or no_progress, Path(out).absolute()
    if jobs < 1:
        raise InputError(f"The number of jobs is {jobs}. Use 1 or more.")
    check_options(seed=seed)
    choose_device("cpu" if scheduler and device == "cuda" else device)
    check_free(out, overwrite=True)
    model = None if model is None else Path(model).absolute()
    name_map = str(name_map if name_map in SHIPPED_MAPS else Path(name_map).absolute()) if name_map else None
    if name_map:
        load_name_map(name_map)  # a faulty one is refused before any work
    settings = Settings(name_map, model, load_bundle(model or SHIPPED_BUNDLE).checksum, device, seed, all_crops, score)

    with locked(out):
        recover_cases(out)
        report("Looking for scans", 0.0)
        cases = list_cases(inputs, out, folder_names)
        _warn_of_stranded_corrections(out, cases)
        ledger = Ledger(out, cases, settings, overwrite)
        left = ledger.plan()
        ledger.save()

        report(f"0 of {len(left)} scans", 0.0 if left else 1.0)
        answers = run_on_cluster(run_task, left, scheduler) if scheduler else run_locally(run_task, left, jobs)
        try:
            with closing(answers):
                for done, (task, answer) in enumerate(answers, start=1):
                    ledger.record(task, answer or CRASHED)
                    report(f"{done} of {len(left)} scans", done / len(left))
        finally:
            ledger.save()
    return [ledger.outcomes[case] for case in cases]


def list_cases(
    inputs: PathLike | Iterable[PathLike], out: PathLike, folder_names: bool = False
) -> dict[str, CohortScan]:
    """The scans by case name, as `run_batch` would name them with these arguments. Nothing in `out` holds this key."""
    paths, out = [inputs] if isinstance(inputs, str | os.PathLike) else inputs, Path(out).absolute()
    if not (scans := find_scans(map(Path, paths), out)):
        raise InputError("The inputs list no scans. Give image files, folders, or a CSV list with a row per scan.")
    return name_cases(scans, out, folder_names)


def _warn_of_stranded_corrections(out: Path, cases: Collection[str]) -> None:
    """A scan that was moved and also changed, or whose stamp has no digest of its content, becomes a new case."""
    earlier = earlier_cases(out)
    stranded = [name for name in earlier if name not in cases and has_corrections(out / name)]
    if stranded and any(case not in earlier for case in cases):
        logging.getLogger("innerear").warning(
            f"These cases hold corrections, but match none of the scans: {', '.join(stranded)}. "
            "If a scan has moved, give it its old case name in a list, and pass --overwrite."
        )
