"""Saves the reviewed scan as a training case, or its corrections beside a result."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import qt
import slicer

from innerear.catalogue.landmarks import SIDES, Side
from innerear.core.codec import decode, encode
from innerear.core.errors import InputError
from innerear.records.review import GROUPS, corrections
from innerear.storage.training_case import EAR_LABELS, FILES, EarLabel, Labels
from InnerEarLib import folders, landmarks, parts, scans
from InnerEarLib.coordinates import Fingerprint
from InnerEarLib.jobs import Job, status
from InnerEarLib.settings import save_setting, setting
from InnerEarLib.widgets import (
    button,
    collapsible,
    combo_box,
    folder_field,
    form,
    label,
    row,
    showing_errors,
)

from . import export
from .saved_case import Description, read_description

ATTRIBUTE = "InnerEar.Labels"
CASE_NAME = "InnerEar.Case"  # on the head landmarks of a scan that a worklist has named


def reviewed_count(scan: parts.Scan | None) -> int:
    return sum(len(corrections(landmarks.read(scan, group))) for group in GROUPS)


def scan_code(scan: parts.Scan) -> str:
    """A checksum of the voxels, which tells nothing of the patient."""
    return Fingerprint.of(scan).voxels.split()[-1]


def name_case(scan: parts.Scan, case: str) -> None:
    export.head_node(scan).SetAttribute(CASE_NAME, case)


def _case_name(scan: parts.Scan) -> str:
    node = parts.find(scan, landmarks.key("head"))
    return (node and node.GetAttribute(CASE_NAME)) or f"case_{scan_code(scan)}"


def _entered(scan: parts.Scan | None) -> Description:
    """What was entered in the form for this scan. It never carries over to another."""
    return decode(Description, parts.read_record(parts.find(scan, landmarks.key("head")), ATTRIBUTE))


class CaseForm:
    def __init__(self) -> None:
        self.folder = folder_field("cases", "Each case gets a folder in this one")
        self.labelled_by, self.patient = qt.QLineEdit(setting("labelled_by")), qt.QLineEdit()
        self.labelled_by.connect("textChanged(QString)", lambda text: save_setting("labelled_by", text))
        self.patient.toolTip = "A pseudonym, never a name or hospital number. Give all scans of one person the same."
        self._saved_patient = ""
        self.patient.connect("textEdited(QString)", self._keep_patient)
        self.findings = {side: combo_box([f"{side.capitalize()}: {each}" for each in EAR_LABELS]) for side in SIDES}
        for side, box in self.findings.items():
            box.toolTip = "Your reading of this ear. Only normal ears train the anomaly models."
            box.connect("activated(int)", showing_errors(partial(self._keep_finding, side)))
        self.folder.connect("currentPathChanged(QString)", showing_errors(lambda: self.refresh(parts.current_scan())))
        self.count = label()
        self._buttons = row(
            button("Save as training case", "Writes the CT, the landmarks and their states", self._save),
            button(
                "Save corrections…",
                "Into this scan's result folder",
                lambda: folders.ask_and_save(parts.current_scan()),
            ),
        )
        self.widget = collapsible(
            "Training case",
            form(
                {
                    "Cases folder": self.folder,
                    "Labelled by": self.labelled_by,
                    "Patient key": self.patient,
                    "Ears": row(*self.findings.values()),
                }
            ),
            self.count,
            self._buttons,
            collapsed=True,
        )

    def refresh(self, scan: parts.Scan | None) -> None:
        """Shows what was entered for the scan, and else what its saved case says."""
        entered, saved = _entered(scan), Description()
        if scan and scan.GetImageData() and self.folder.currentPath:
            with suppress(InputError):  # saving will report it
                saved = read_description(Path(self.folder.currentPath) / _case_name(scan))
        self._saved_patient = saved.patient
        self.patient.placeholderText = saved.patient or "A code from the scan, unless you give one"
        if self.patient.text != entered.patient:
            self.patient.text = entered.patient
        for side, box in self.findings.items():
            box.currentIndex = EAR_LABELS.index((saved.ears | entered.ears).get(side, "unknown"))
        self.count.text = f"Reviewed points: {reviewed_count(scan)}. Points that are merely predicted never train."
        self._buttons.enabled = scan is not None and not status.job

    def cases_folder(self) -> Path:
        if not self.folder.currentPath:
            self.widget.collapsed = False
            raise InputError("Choose a cases folder under Training case.")
        return Path(self.folder.currentPath)

    def state(self, scan: parts.Scan) -> object:
        """The labels and landmarks that a case would be saved with."""
        return _entered(scan), [landmarks.read(scan, group) for group in GROUPS]

    def save(self, scan: parts.Scan) -> Job[None] | None:
        """Starts saving the scan. None if it has a case already, and the user chose not to update that."""
        self.widget.collapsed = False
        patient = self.patient.text.strip() or self._saved_patient or f"scan-{scan_code(scan)}"
        labels = Labels(patient, self.labelled_by.text.strip(), self._ears())
        case = _case_name(scan)
        folder = self.cases_folder() / case
        taken = any((folder / name).exists() for name in FILES)
        if taken and not slicer.util.confirmOkCancelDisplay(f"This scan is saved as {case}. Update it?"):
            return None
        return export.save_case(scan, folder, labels, overwrite=True).then(lambda _: status.show(f"Saved to {folder}"))

    def _keep_patient(self, text: str) -> None:
        if scan := parts.current_scan():
            parts.write_record(export.head_node(scan), encode(replace(_entered(scan), patient=text)), ATTRIBUTE)

    def _keep_finding(self, side: Side) -> None:
        if scan := parts.current_scan():
            entered = _entered(scan)
            entered.ears[side] = self._ears()[side]
            parts.write_record(export.head_node(scan), encode(entered), ATTRIBUTE)

    def _ears(self) -> dict[Side, EarLabel]:
        return {side: EAR_LABELS[box.currentIndex] for side, box in self.findings.items()}

    def _save(self) -> None:
        self.save(scans.check(parts.current_scan()))
