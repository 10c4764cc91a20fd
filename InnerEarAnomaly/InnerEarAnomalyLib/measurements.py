"""The panel's standard planes and measurements."""

from collections.abc import Callable

import qt
import slicer

from innerear.anatomy.planes import TITLES
from innerear.findings.verdict import asymmetries
from InnerEarLib import edits, parts, results, tables
from InnerEarLib.watcher import watcher
from InnerEarLib.widgets import button, collapsible, column, combo_box, form, label, row, set_text, showing_errors

from . import display


class Planes:
    def __init__(self) -> None:
        buttons = [
            button(title.partition(" (")[0], f"Turns the red view to this plane: {title}", self._on_click(name))
            for name, title in TITLES.items()
        ]
        self._substitute = label()
        self.widget = column(row(*buttons[:3]), row(*buttons[3:]), self._substitute)

    def refresh(self, scan: parts.Scan | None) -> None:
        ear = display.shown_ear(scan)
        self.widget.setVisible(bool(ear and ear.planes))
        plane = ear.planes.get(display.read(scan).plane or "") if ear else None
        set_text(self._substitute, (plane and plane["substitute"]) or "")

    @staticmethod
    def _on_click(name: str) -> Callable[[], None]:
        return lambda: display.show_plane(parts.current_scan(), name)


class Measurements:
    def __init__(self) -> None:
        self.table, self._sides = slicer.qMRMLTableView(), label()
        self.table.setMRMLScene(slicer.mrmlScene)
        self.table.minimumHeight = 300
        self.calipers, self._names = combo_box([]), [""]
        self.calipers.toolTip = "Shows a measurement's calipers in the red view. Drag an end to correct it."
        self.calipers.connect("activated(int)", showing_errors(self._show))
        self._reset = button(
            "Reset", "Returns to the automatic value, or removes calipers that you added", self._reset_calipers
        )
        self.new_name = qt.QLineEdit()
        self.new_name.placeholderText = "A name, or a length that was not measured"
        add = button(
            "Add",
            "Adds calipers in the red view",
            lambda: display.add_calipers(parts.current_scan(), self.new_name.text),
        )
        chooser = form({"Calipers": row(self.calipers, self._reset), "New": row(self.new_name, add)})
        self.widget = collapsible("Measurements", chooser, self.table, self._sides, collapsed=True)

    def refresh(self, scan: parts.Scan | None) -> None:
        result, ear = results.current(scan), display.shown_ear(scan)
        node = parts.find(scan, tables.MEASUREMENTS) if result else None
        self.widget.setVisible(node is not None)
        if self.table.mrmlTableNode() is not node:
            self.table.setMRMLTableNode(node)
        measured = ear.measurements if ear else {}
        if self._names != (names := ["", *(name for name, each in measured.items() if each["ends"])]):
            self._names = names
            self.calipers.clear()
            for name in names:
                self.calipers.addItem(tables.measurement_title(name) if name else "None")
        chosen = display.read(scan).caliper or ""
        self.calipers.currentIndex = names.index(chosen) if chosen in names else 0
        self._reset.enabled = bool(ear and ear.corrections and chosen in ear.corrections.calipers)
        set_text(self._sides, ". ".join(asymmetries(result).values()) if result else "")

    def _show(self) -> None:
        display.show_calipers(parts.current_scan(), self._names[self.calipers.currentIndex] or None)

    def _reset_calipers(self) -> None:
        shown = display.read(scan := parts.current_scan())
        assert shown.side and shown.caliper
        edits.reset(scan, shown.side, shown.caliper)
        display.show_calipers(scan, shown.caliper)
        watcher().update_now()
