"""Decides which cases need work, and keeps the output folder and its summary in step with the answers."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .. import __version__
from ..analysis import save_analysis
from ..catalogue.landmarks import SIDES
from ..core.atomic import UNFINISHED, atomic_write, recover
from ..core.digests import digest, file_digest
from ..core.errors import InputError, is_out_of_memory
from ..records.result import Result
from ..storage import result_folder as folders
from ..storage.corrections import SavedCorrections
from ..storage.locks import LOCK, locked
from ..storage.name_maps import load_name_map
from ..storage.result_folder import OUTDATED, SUMMARY
from ..storage.result_writer import follow_corrections
from ..storage.stamps import STAMP, Stamp, write_stamp
from .case_names import case_stamp
from .index_page import write_index
from .inputs import CohortScan
from .summary_table import Row, result_rows, rows_without_result, write_summary
from .tasks import Answer, CaseTask, Settings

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


def recover_cases(out: Path) -> None:
    """Undoes what a killed batch left half written. The caller holds `out`."""
    for folder in {leftover.parent for name in (f"{UNFINISHED}*", LOCK) for leftover in out.glob(f"*/{name}")}:
        with suppress(InputError), locked(folder):  # unless another run is at work there
            recover(folder / OUTDATED)
    for leftover in out.glob(f"{UNFINISHED}*"):  # the drafts of new cases
        shutil.rmtree(leftover, ignore_errors=True)


class Ledger:
    """The state of each case in one run. Its caller holds the lock on `out`."""

    def __init__(self, out: Path, cases: Mapping[str, CohortScan], settings: Settings, overwrite: bool) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self._out, self._cases, self._settings, self._overwrite = out, cases, settings, overwrite
        self._rows: dict[str, list[Row]] = {case: self._without_result(case, "waiting") for case in cases}

    def plan(self) -> list[CaseTask]:
        """The work that is left. A case that is done already, or whose folder cannot be used, gets its outcome now."""
        tasks = []
        for case in self._cases:
            try:
                task = self._task(case)
                self._check_folder(task)
                if self._overwrite or not self._reuse(task):
                    tasks.append(task)
            except InputError as error:
                self._fail(case, str(error))
        return tasks

    def record(self, task: CaseTask, answer: Answer | str) -> None:
        """Saves a worker's answer, or the reason why there is none. Raises `InputError` if the disk is full."""
        folder = self._out / task.case
        try:
            with ExitStack() as held:
                if folder.exists():  # a new folder appears all at once, and needs no lock
                    held.enter_context(locked(folder))
                self._check_folder(task)
                if isinstance(answer, str):
                    self._set_aside(folder)
                    return self._fail(task.case, answer)
                result = save_analysis(answer.analysis, folder, task.saved, self._stamp(task, answer.content))
                with suppress(InputError):
                    folders.remove_result(folder / OUTDATED)
        except InputError as error:
            self._fail(task.case, "InnerEar ran out of memory." if is_out_of_memory(error) else str(error))
            if shutil.disk_usage(self._out).free < FULL_DISK:
                raise
        else:
            self._succeed(task.case, result, reused=False)

    def save(self) -> None:
        rows = [row for case in self._rows.values() for row in case]
        write_summary(self._out, rows)
        write_index(self._out, rows)

    def _task(self, case: str) -> CaseTask:
        scan, folder = self._cases[case], self._out / case
        saved = SavedCorrections.of_folder(folder)
        saved = SavedCorrections(saved.scans) if scan.landmarks else saved
        score = self._settings.score or _was_scored(folder)
        return CaseTask(case, scan, self._settings, score, saved, scan.file_versions())

    def _stamp(self, task: CaseTask, content: str) -> Stamp:
        scan, options = task.scan, _options_digest(task)
        return Stamp(scan.key, scan.place, task.file_versions, options, content, scan.size, scan.visit, task.score)

    def _check_folder(self, task: CaseTask) -> None:
        """Refuses to replace a user's own files, or without --overwrite another scan's result."""
        scan, folder = task.scan, self._out / task.case
        folders.check_free(folder, overwrite=True)
        folders.check_replaceable(folder, folders.main_files(task.score))
        if self._overwrite or not (folders.result_place(folder) / SUMMARY).exists():
            return
        stamp = case_stamp(folder)
        if not stamp or (stamp.place != scan.place and stamp.content != scan.content):
            raise InputError(TAKEN)

    def _reuse(self, task: CaseTask) -> bool:
        """Takes the earlier result, if it is whole and was made from the same content in the same way."""
        folder, scan = self._out / task.case, task.scan
        stamp = case_stamp(folder)
        if not stamp or not stamp.content or (stamp.options, stamp.scored) != (_options_digest(task), task.score):
            return False
        is_untouched = (stamp.scan, stamp.files) == (scan.key, task.file_versions)
        if not is_untouched and stamp.content != scan.content:
            return False
        source = folders.result_place(folder)
        try:
            _, contents = folders.read_summary(source)
        except InputError:
            return False
        if not all((source / name).is_file() for name in contents.files):
            return False
        if source != folder:
            folders.move_result(source, folder)
        if not is_untouched:  # so that the next run need not read the files again
            with suppress(OSError), atomic_write(folder, [STAMP]) as draft:
                renewed = self._stamp(task, stamp.content)
                write_stamp(draft, replace(renewed, scan_digest=stamp.scan_digest, written=stamp.written))
        with locked(folder):
            self._succeed(task.case, follow_corrections(folder), reused=True)
        return True

    def _set_aside(self, folder: Path) -> None:
        """An earlier report must not pass for that of a scan which has now failed."""
        if case_stamp(folder):
            folders.move_result(folder, folder / OUTDATED)

    def _succeed(self, case: str, result: Result, reused: bool) -> None:
        self._rows[case] = result_rows(case, result)
        self.outcomes[case] = Outcome(case, self._cases[case].path, self._out / case, reused=reused)

    def _fail(self, case: str, reason: str) -> None:
        reason = reason.replace(str(self._out / case), case).replace(str(self._out), "the output folder")
        self._rows[case] = self._without_result(case, "failed", reason)
        self.outcomes[case] = Outcome(case, self._cases[case].path, None, reason)

    def _without_result(self, case: str, status: str, reason: str | None = None) -> list[Row]:
        side = self._cases[case].side
        return rows_without_result(case, [side] if side else SIDES, status, reason)


def _was_scored(folder: Path) -> bool:
    if (stamp := case_stamp(folder)) and stamp.options and stamp.content:
        return stamp.scored
    return folders.has_verdicts(folders.result_place(folder))


def _options_digest(task: CaseTask) -> str:
    settings, file = task.settings, task.scan.landmarks
    landmarks = file and (file_digest(file), settings.name_map and load_name_map(settings.name_map))
    return digest(__version__, settings.checksum, settings.seed, settings.all_crops, landmarks, task.saved.head)
