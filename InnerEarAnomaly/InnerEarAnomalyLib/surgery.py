"""The panel's checklist for the surgeon, and how far an electrode would go."""

from dataclasses import replace
from html import escape

import ctk

from innerear.catalogue.hazards import HAZARDS
from innerear.export.summary import CHECKLIST_NOTE, describe_hazard, describe_insertion
from innerear.findings.insertion import describe_reach
from innerear.records.anatomy import Hazard
from InnerEarLib import parts
from InnerEarLib.widgets import button, collapsible, combo_box, form, label, set_text, showing_errors

from . import display


class Surgery:
    def __init__(self) -> None:
        self._checklist, self._wall, self._reach = label(rich=True), label(), label()
        self.items = combo_box([rule.title for rule in HAZARDS.values()])
        self.items.toolTip = "Turns the red view to the plane that shows this item"
        self.items.connect("activated(int)", showing_errors(self._show_item))
        self.electrode = ctk.ctkSliderWidget()
        self.electrode.minimum, self.electrode.maximum, self.electrode.decimals = 5, 40, 1
        self.electrode.suffix, self.electrode.value = " mm", 24
        self.electrode.toolTip = "The length inside the cochlea, of an array that lies along the outer wall"
        self.electrode.connect("valueChanged(double)", showing_errors(lambda: self.refresh(parts.current_scan())))
        self._chooser, self._length = form({"Show": self.items}), form({"Electrode": self.electrode})
        self._all = button("Show or hide the vessels and canals in 3D", "They hide the labyrinth", self._toggle)
        contents = self._checklist, self._chooser, self._all, self._wall, self._length, self._reach
        self.widget = collapsible("For the surgeon", *contents, collapsed=True)

    def refresh(self, scan: parts.Scan | None) -> None:
        ear = display.shown_ear(scan)
        self.widget.setVisible(bool(ear and ear.measurements))
        if not ear:
            return
        lines = [_line(name, hazard) for name, hazard in (ear.surgical or {}).items() if name in HAZARDS]
        note = CHECKLIST_NOTE if lines else ear.not_assessed.get("surgical", "")
        set_text(self._checklist, "<br>".join([*lines, f"<i>{escape(note)}</i>"]))
        set_text(self._wall, describe_insertion(ear))
        path = ear.insertion if ear.insertion and ear.insertion["angle"] else None
        set_text(self._reach, describe_reach(path, self.electrode.value) if path else "")
        for widget, is_useful in ((self._chooser, lines), (self._all, lines), (self._length, path)):
            widget.setVisible(bool(is_useful))

    def _show_item(self) -> None:
        display.show_calipers(parts.current_scan(), list(HAZARDS.values())[self.items.currentIndex].measurement)

    def _toggle(self) -> None:
        shown = display.read(scan := parts.current_scan())
        display.change(scan, replace(shown, surroundings=not shown.surroundings))


def _line(name: str, hazard: Hazard) -> str:
    text = escape(f"{HAZARDS[name].title}: {describe_hazard(hazard)}")
    return f"<b>{text}</b>" if hazard["state"] == "present" else text
