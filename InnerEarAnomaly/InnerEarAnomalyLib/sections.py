"""The panel's disclaimer, heatmap sliders and table of scores."""

from dataclasses import replace

import ctk
import slicer

from innerear.export.scores import EXPLANATION
from InnerEarLib import parts, results, tables
from InnerEarLib.widgets import collapsible, column, form, label, showing_errors

from . import display, heatmap

DISCLAIMER = (
    "<b>Research software, not a medical device.</b> It has been tested on no real malformed ear. "
    "<i>Typical</i> describes the bony labyrinth only: most deaf children have a normal CT, and the cochlear nerve "
    "needs MRI."
)
LEGEND = (
    "The heatmap, red to yellow, is where the CT differs from a normal ear. In 3D, the more purple a landmark, "
    "the larger its share of the score. That of an absent structure lies wherever its search ended."
)


class Disclaimer:
    def __init__(self) -> None:
        self.widget = label(DISCLAIMER, rich=True)

    def refresh(self, scan: parts.Scan | None) -> None:
        pass


class HeatmapControls:
    def __init__(self) -> None:
        self.opacity = self._slider(0, 100, " %", "How strongly the heatmap covers the CT")
        self.threshold = self._slider(1, heatmap.HOTTEST, " x normal", "Hides what is less than this many times normal")
        self.widget = column(
            form({"Heatmap opacity": self.opacity, "Heatmap threshold": self.threshold}), label(LEGEND)
        )
        self._refreshing = False

    def refresh(self, scan: parts.Scan | None) -> None:
        shown = display.read(scan)
        self.widget.setVisible(
            bool(results.current(scan) and parts.find(scan, results.key(shown.side or "", "heatmap")))
        )
        self._refreshing = True
        self.opacity.value, self.threshold.value = 100 * shown.opacity, shown.threshold
        self._refreshing = False

    def _slider(self, minimum: float, maximum: float, suffix: str, tip: str) -> ctk.ctkSliderWidget:
        slider = ctk.ctkSliderWidget()
        slider.minimum, slider.maximum, slider.decimals = minimum, maximum, 0
        slider.suffix, slider.toolTip = suffix, tip
        slider.connect("valueChanged(double)", showing_errors(self._slid))
        return slider

    def _slid(self) -> None:
        if not self._refreshing and (scan := parts.current_scan()):
            chosen = replace(display.read(scan), opacity=self.opacity.value / 100, threshold=self.threshold.value)
            display.change(scan, chosen)


class Details:
    def __init__(self) -> None:
        self.table, self.searches, self._made_with = slicer.qMRMLTableView(), slicer.qMRMLTableView(), label()
        for view in (self.table, self.searches):
            view.setMRMLScene(slicer.mrmlScene)
            view.minimumHeight = 260
        contents = label(EXPLANATION), self.table, self.searches, self._made_with
        self.widget = collapsible("Details", *contents, collapsed=True)

    def refresh(self, scan: parts.Scan | None) -> None:
        result = results.current(scan)
        for view, key in ((self.table, tables.SCORES), (self.searches, tables.SEARCHES)):
            node = parts.find(scan, key) if result else None
            view.setVisible(node is not None)
            if view.mrmlTableNode() is not node:
                view.setMRMLTableNode(node)
        self.widget.setVisible(self.table.mrmlTableNode() is not None)
        if result:
            version = result.versions.get("innerear", "")
            self._made_with.text = (
                f"Made by InnerEar {version} with the models {result.model['name']}, on {result.device}."
            )
