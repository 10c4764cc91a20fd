"""Saves the reviewed scan as a training case, or its corrections beside a result."""

from pathlib import Path

import qt
import slicer

from innerear.catalogue.landmarks import SIDES, Side
from innerear.core.errors import InputError
from innerear.records.review import GROUPS, corrections
from innerear.storage.training_case import EAR_LABELS, FILES, EarLabel, Labels
from InnerEarLib import folders, landmarks, parts, scans
from InnerEarLib.coordinates import Fingerprint
from InnerEarLib.jobs import Job, status
from InnerEarLib.panel import ask_folder, keep_setting, setting
from InnerEarLib.widgets import button, choice, fold, folder_field, form, label, row

from . import export

ATTRIBUTE = "InnerEar.Labels"
CASE_NAME = "InnerEar.Case"  # on the head landmarks of a scan that a worklist has named


def reviewed_count(scan: parts.Scan | None) -> int:
    return sum(len(corrections(landmarks.read(scan, group))) for group in GROUPS)


def scan_code(scan: parts.Scan) -> str:
    """Made from the voxels, so it tells nothing of the patient."""
    return Fingerprint.of(scan).voxels.split()[-1]


def name_case(scan: parts.Scan, case: str) -> None:
    _head_node(scan).SetAttribute(CASE_NAME, case)


def _head_node(scan: parts.Scan) -> parts.Node:
    return landmarks.write(scan, "head", landmarks.read(scan, "head"))


class CaseForm:
    def __init__(self) -> None:
        self.folder = folder_field("Each case gets a folder in this one")
        self.folder.currentPath = setting("cases")
        self.folder.connect("currentPathChanged(QString)", lambda path: keep_setting("cases", path))
        self.labelled_by, self.patient = qt.QLineEdit(setting("labelled_by")), qt.QLineEdit()
        self.labelled_by.connect("textChanged(QString)", lambda text: keep_setting("labelled_by", text))
        self.patient.toolTip = "A pseudonym, never a name or hospital number. Give all scans of one person the same."
        self.patient.placeholderText = "A code from the scan, unless you give one"
        self.patient.connect("textEdited(QString)", self._keep)
        self.findings = {side: choice([f"{side.capitalize()}: {each}" for each in EAR_LABELS]) for side in SIDES}
        for box in self.findings.values():
            box.toolTip = "Your reading of this ear. Only normal ears train the anomaly models."
            box.connect("activated(int)", self._keep)
        self.count = label()
        self._buttons = row(
            button("Save as training case", "Writes the CT, the landmarks and their states", self._save),
            button("Save corrections…", "Writes *.corrected.mrk.json into a result folder", self._save_corrections),
        )
        self.widget = fold(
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
        """What was entered for a scan is kept with its head landmarks, and never carries over to the next."""
        kept = parts.read_record(parts.find(scan, landmarks.key("head")), ATTRIBUTE)
        if self.patient.text != kept.get("patient", ""):
            self.patient.text = kept.get("patient", "")
        for side, box in self.findings.items():
            box.currentIndex = EAR_LABELS.index(kept.get("ears", {}).get(side, "unknown"))
        self.count.text = f"Reviewed points: {reviewed_count(scan)}. Points that are merely predicted never train."
        self._buttons.enabled = scan is not None and not status.job

    def cases_folder(self) -> Path:
        if not self.folder.currentPath:
            self.widget.collapsed = False
            raise InputError("Choose a cases folder under Training case.")
        return Path(self.folder.currentPath)

    def state(self, scan: parts.Scan) -> object:
        """All that a case would hold of the annotator's work."""
        labels = parts.read_record(parts.find(scan, landmarks.key("head")), ATTRIBUTE)
        return labels, [landmarks.read(scan, group) for group in GROUPS]

    def save(self, scan: parts.Scan) -> Job[None] | None:
        """None if the user would rather keep the case that is there."""
        self.widget.collapsed = False
        patient = self.patient.text.strip() or f"scan-{scan_code(scan)}"
        labels = Labels(patient, self.labelled_by.text.strip(), self._ears())
        case = _head_node(scan).GetAttribute(CASE_NAME) or f"case_{scan_code(scan)}"
        folder = self.cases_folder() / case
        taken = any((folder / name).exists() for name in FILES)
        if taken and not slicer.util.confirmOkCancelDisplay(f"This scan is saved as {case}. Replace it?"):
            return None
        return export.save_case(scan, folder, labels, overwrite=True).then(lambda _: status.tell(f"Saved to {folder}"))

    def _keep(self, *_: object) -> None:
        if scan := parts.current_scan():
            parts.write_record(_head_node(scan), {"patient": self.patient.text, "ears": self._ears()}, ATTRIBUTE)

    def _ears(self) -> dict[Side, EarLabel]:
        return {side: EAR_LABELS[box.currentIndex] for side, box in self.findings.items()}

    def _save(self) -> None:
        self.save(scans.check(parts.current_scan()))

    def _save_corrections(self) -> None:
        scan = parts.current_scan()
        if folder := ask_folder("Save the corrections in this scan's result folder"):
            taken = any(path.exists() for path in folders.corrected_files(scan, folder).values())
            if not taken or slicer.util.confirmOkCancelDisplay("The folder already holds corrections. Replace them?"):
                folders.save_corrections(scan, folder)
                status.tell(f"Saved to {folder}")
