"""The panel's corrections of findings and outlines, and the buttons that save and export."""

from pathlib import Path

import qt
import slicer

from innerear.export.summary import CARRIES_IDENTITY, describe_corrections
from InnerEarLib import edits, folders, handover, outlines, parts, results
from InnerEarLib.jobs import status
from InnerEarLib.watcher import watcher
from InnerEarLib.widgets import ask_folder, button, collapsible, column, combo_box, form, label, row, set_text

from . import display

HOW = (
    "To correct an outline, edit the ear's segmentation in the Segment Editor, then press Use edits. "
    "Calipers are under Measurements, and landmarks in InnerEar ROI."
)


class Corrections:
    def __init__(self) -> None:
        self.findings, self._made = combo_box([]), label()
        self._listed: dict[str, str] = {}  # each finding's text, by what it is about
        self._dismiss = button("Dismiss", "The verdict and the patterns then follow the other findings", self._toggle)
        use = button("Use edits", "Measures again from the outlines as they now stand", self._use_edits)
        reset = button("Reset outlines", "Returns to this ear's automatic outlines", self._reset)
        save = button(
            "Save corrections…", "Into this scan's result folder", lambda: folders.ask_and_save(parts.current_scan())
        )
        chooser = form({"Finding": row(self.findings, self._dismiss), "Outlines": row(use, reset)})
        self.widget = collapsible("Corrections", label(HOW), chooser, self._made, save, collapsed=True)
        self.findings.connect("activated(int)", lambda: self.refresh(parts.current_scan()))

    def refresh(self, scan: parts.Scan | None) -> None:
        ear = display.shown_ear(scan)
        self.widget.setVisible(bool(ear and ear.measurements))
        if not ear:
            return
        dismissed = ear.corrections.dismissed if ear.corrections else []
        texts = {each["about"]: each["text"] for each in [*(ear.automatic or ear).findings, *ear.findings]}
        listed = {about: texts.get(about, about) for about in [*texts, *dismissed]}
        if listed != self._listed:
            chosen, self._listed = self._chosen() if self._listed else None, listed
            self.findings.clear()
            for text in listed.values():
                self.findings.addItem(text)
            if chosen in listed:
                self.findings.setCurrentIndex(list(listed).index(chosen))
        self._dismiss.enabled = bool(listed)
        self._dismiss.text = "Restore" if listed and self._chosen() in dismissed else "Dismiss"
        set_text(self._made, describe_corrections(ear))

    def _chosen(self) -> str:
        return list(self._listed)[self.findings.currentIndex]

    def _toggle(self) -> None:
        side = display.read(scan := parts.current_scan()).side
        assert side
        edits.set_dismissed(scan, side, self._chosen(), self._dismiss.text == "Dismiss")
        watcher().update_now()

    def _use_edits(self) -> None:
        if not outlines.adopt_edits(scan := parts.current_scan()):
            status.show("No outline has been changed.")
        watcher().update_now()
        display.draw(scan)

    def _reset(self) -> None:
        side = display.read(scan := parts.current_scan()).side
        if side and slicer.util.confirmOkCancelDisplay(f"Discard your changes to the {side} ear's outlines?"):
            outlines.reset(scan, side)
            watcher().update_now()
            display.draw(scan)


class Report:
    def __init__(self) -> None:
        self.case_label, self._scan = qt.QLineEdit(), None
        self.case_label.placeholderText = "Case label"
        self.case_label.toolTip = "Heads each page of the report"
        self.widget = column(
            row(self.case_label, button("Save report…", "One page, with your corrections", self._save)),
            row(
                button("Export DICOM…", f"For a PACS. {CARRIES_IDENTITY}", self._export_dicom),
                button("Export STL…", "One mesh for each structure", self._export_stl),
            ),
        )

    def refresh(self, scan: parts.Scan | None) -> None:
        result = results.current(scan)
        self.widget.setVisible(result is not None)
        self.widget.enabled = not status.job
        # One patient's label must not head another's report.
        if scan is not self._scan:
            self._scan, self.case_label.text = scan, (result and result.label) or ""

    def _save(self) -> None:
        scan = parts.current_scan()
        if path := qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), "Save report", "report.html", "*.html"):
            handover.save_report(scan, Path(path), self.case_label.text).then(lambda _: status.show(f"Saved {path}."))

    def _export_dicom(self) -> None:
        if (source := ask_folder("The DICOM folder that this scan came from")) and (out := ask_folder("Export to")):
            job = handover.export(parts.current_scan(), out, "dicom", source)
            job.then(lambda _: status.show(f"Exported to {out}. {CARRIES_IDENTITY}"))

    def _export_stl(self) -> None:
        if out := ask_folder("Export to"):
            handover.export(parts.current_scan(), out, "stl").then(lambda _: status.show(f"Exported to {out}."))
