"""The panel of InnerEar Anomaly."""

import qt

from InnerEarLib import parts
from InnerEarLib.panel import Panel, Section

from . import display
from .cards import Cards
from .measurements import Measurements, Planes
from .sections import Details, Disclaimer, HeatmapControls
from .signing import Corrections, Report
from .surgery import Surgery


class AnomalyPanel(Panel):
    def __init__(self, layout: qt.QLayout) -> None:
        self.cards, self.heatmap, self.details = Cards(), HeatmapControls(), Details()
        self.measurements, self.report = Measurements(), Report()
        self.surgery, self.corrections = Surgery(), Corrections()
        sections: list[Section] = [
            self.cards,
            Disclaimer(),
            Planes(),
            self.heatmap,
            self.measurements,
            self.surgery,
            self.corrections,
            self.details,
            self.report,
        ]
        super().__init__(layout, "Analyse both ears", "Finds both inner ears and compares them with normal", sections)

    def draw(self, scan: parts.Scan) -> None:
        display.draw(scan)

    def show_result(self, scan: parts.Scan) -> None:
        if side := display.most_urgent(scan):
            display.show_ear(scan, side)
