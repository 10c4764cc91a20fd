"""Goes through a folder of scans. A scan is done once its training case exists, so work resumes where it stopped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer

from innerear.core.errors import InputError
from innerear.storage.training_case import is_case
from InnerEarLib import actions, parts
from InnerEarLib.jobs import Job, status
from InnerEarLib.widgets import button, collapsible, folder_field, form, label, row

from .cases import CaseForm, name_case, reviewed_count

DISCARD = "The worklist's scan has corrections that are not saved. Discard them?"


class Worklist:
    def __init__(self, cases: CaseForm, opened: Callable[[actions.Opened], object]) -> None:
        self._cases, self._opened = cases, opened
        self.folder = folder_field("worklist", "Image files and DICOM folders, at any depth")
        self.progress = label()
        self._start = button("Start or resume", "Opens the first scan that has no training case", self._list)
        self._save = button("Save and next", "Saves this scan as a training case, and opens the next", self._save_next)
        self._skip = button("Skip", "Leaves this scan for another time", self._skip_scan)
        buttons = row(self._start, self._save, self._skip)
        self.widget = collapsible(
            "Worklist", form({"Scans folder": self.folder}), self.progress, buttons, collapsed=True
        )
        self._entries: list[dict[str, Any]] = []
        self._remaining: list[dict[str, Any]] = []  # scans without a case; the first is the open one
        self._saved = 0
        self._scan: parts.Scan | None = None

    def refresh(self, scan: parts.Scan | None) -> None:
        if self._scan and not slicer.mrmlScene.IsNodePresent(self._scan):
            self._scan = None
        self._start.enabled = not status.job
        self._save.enabled = not status.job and scan is not None and scan is self._scan
        self._skip.enabled = not status.job and bool(self._remaining)
        now = f" Now: {self._remaining[0]['title']}" if self._remaining else ""
        idle = "Cases go to the cases folder above."
        self.progress.text = f"{self._saved} of {len(self._entries)} scans saved.{now}" if self._entries else idle

    def _list(self) -> None:
        scans, out = Path(self.folder.currentPath).absolute(), self._cases.cases_folder().absolute()
        if not self.folder.currentPath or not scans.is_dir():
            raise InputError("Choose the folder that holds the scans.")
        if scans.is_relative_to(out):
            raise InputError("The cases would be taken for scans. Choose a cases folder that does not hold the scans.")
        if self._confirm_discard():
            job: Job[list[dict[str, Any]]] = Job()
            job.start("Looking for scans", "list_scans", {"scans": scans, "out": out}, list).then(self._begin)

    def _begin(self, entries: list[dict[str, Any]]) -> None:
        if not entries:
            raise InputError("The folder holds no image files or DICOM series. Choose another.")
        self._entries = entries
        self._remaining = [entry for entry in entries if not is_case(self._cases.cases_folder() / entry["case"])]
        self._saved = len(entries) - len(self._remaining)
        self._open()

    def _confirm_discard(self) -> bool:
        return not reviewed_count(self._scan) or bool(slicer.util.confirmOkCancelDisplay(DISCARD))

    def _save_next(self) -> None:
        job, saved = self._cases.save(self._scan), self._cases.state(self._scan)

        def go_on(_: None) -> None:
            if self._cases.state(self._scan) != saved:
                raise InputError("The scan was edited while it was being saved. Press Save and next again.")
            self._saved += 1
            self._next()

        if job:
            job.then(go_on)

    def _skip_scan(self) -> None:
        if self._confirm_discard():
            self._next()

    def _next(self) -> None:
        del self._remaining[0]
        self._open()

    def _open(self) -> None:
        """Opens the next scan, and removes the last from the scene to free its memory."""
        if self._scan:
            parts.remove_scan(self._scan)
            self._scan = None
        if self._remaining:
            actions.open_source(self._remaining[0]["source"], Path(self._remaining[0]["title"]).name).then(self._take)
        else:
            skipped = len(self._entries) - self._saved
            status.show(f"The worklist is at its end. Scans skipped: {skipped}." if skipped else "All scans are saved.")

    def _take(self, opened: actions.Opened) -> None:
        self._scan = opened.scan
        name_case(opened.scan, self._remaining[0]["case"])
        self._opened(opened)
