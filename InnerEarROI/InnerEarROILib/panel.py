"""The panel of InnerEar ROI."""

import qt

from InnerEarLib import actions, landmarks, parts, views
from InnerEarLib.panel import Panel, Section

from .alignment import Alignment, show_head
from .cases import CaseForm
from .guide import Guide
from .worklist import Worklist


class RoiPanel(Panel):
    def __init__(self, layout: qt.QLayout) -> None:
        self.alignment, self.guide, self.cases = Alignment(), Guide(), CaseForm()
        self.worklist = Worklist(self.cases, self._start_on)
        sections: list[Section] = [self.alignment, self.guide, self.cases, self.worklist]
        super().__init__(layout, "Find landmarks", "Finds the head and ear landmarks. Corrections stay.", sections)

    def exit(self) -> None:
        landmarks.stop_placing()
        super().exit()

    def draw(self, scan: parts.Scan) -> None:
        views.leave_result_crops(scan)
        views.set_overlay(scan, None)
        self.guide.draw(scan)

    def show_result(self, scan: parts.Scan) -> None:
        show_head(scan)

    def _start_on(self, opened: actions.Opened) -> None:
        self.chooser.offer(opened)
        self.run(opened.scan)
