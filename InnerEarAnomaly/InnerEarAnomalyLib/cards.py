"""A card for each ear, with its verdict in words."""

from collections.abc import Callable
from html import escape
from itertools import pairwise

import qt

from innerear.catalogue.landmarks import SIDES, Side, title
from innerear.export.summary import describe_evidence, describe_gaps, describe_patterns, headline
from innerear.records.anatomy import Finding
from innerear.records.result import Ear
from InnerEarLib import parts, results
from InnerEarLib.panel import for_panel
from InnerEarLib.widgets import AMBER, GREEN, GREY, RED, button, column, label, set_text, with_heading

from . import display, markers

# The heading, what it means, and its colour.
OUTCOMES = {
    "typical": ("typical", "The bony labyrinth is within the range of normal ears.", GREEN),
    "atypical": ("atypical", "The bony labyrinth differs from normal ears. Review the images.", RED),
    "not_assessable": ("not assessable", "", GREY),
    "measured": ("measured, not scored", "", GREY),
    "located": ("not scored", "The ear has been found, but not analysed.", GREY),
}
GAUGE_END = 4.0  # times the normal limit


class Card:
    def __init__(self, side: Side, show: Callable[[], object]) -> None:
        self.side = side
        self.heading = button("", f"Turns the views to the {side} ear", show)
        self.meaning, self.score = label(), label(rich=True)
        self.contributors, self.not_excluded = label(rich=True), label(rich=True)
        self.not_excluded.styleSheet = f"QLabel {{ border: 1px solid {AMBER}; background: rgba(255, 170, 0, 50); }}"
        self.series, self.patterns, self.findings = label(), label(rich=True), label(rich=True)
        self.gauge = qt.QFrame()
        self.gauge.setFixedHeight(12)
        self.gauge.toolTip = "Green is the normal range. The mark is this ear's score."
        self.widget = qt.QFrame()
        self.widget.objectName = "card"
        column(
            self.heading,
            self.series,
            self.meaning,
            self.patterns,
            self.findings,
            self.score,
            self.gauge,
            self.contributors,
            self.not_excluded,
            parent=self.widget,
        )

    def show(self, ear: Ear | None, chosen: bool, in_other_series: bool) -> None:
        self.widget.setVisible(ear is not None)
        if ear is None:
            return
        outcome = ear.verdict or ear.status
        heading, meaning, colour = OUTCOMES.get(outcome, (outcome.replace("_", " "), "", GREY))
        heading = headline(ear) if ear.verdict else heading
        self.heading.text = f"{self.side.capitalize()} ear: {heading}" + ("   (shown)" if chosen else "")
        self.heading.styleSheet = (
            f"QPushButton {{ font-weight: bold; padding: 6px; color: white; background: {colour}; }}"
        )
        self.widget.styleSheet = f"#card {{ border: {3 if chosen else 1}px solid {colour}; border-radius: 4px; }}"
        set_text(self.meaning, f"{meaning} {for_panel(ear.reason or describe_evidence(ear))}".strip())
        fits, *advice = describe_patterns(ear) or [""]
        set_text(self.patterns, fits and with_heading(f"{fits}.", " ".join(advice)))
        set_text(self.findings, "<br>".join(map(_finding, ear.findings)))
        set_text(self.series, _series(ear, in_other_series))
        self._show_score(ear)
        named = [_contributor(ear, name, rank) for rank, name in enumerate(markers.top_contributors(ear), 1)]
        lead = "<b>Mostly from:</b> " if "score" in ear.decided_by else "This normal score is mostly from: "
        set_text(self.contributors, lead + ", ".join(named) if named else "")
        heading, _, gaps = describe_gaps(ear).partition(": ")
        set_text(self.not_excluded, with_heading(f"{heading}:", gaps))

    def _show_score(self, ear: Ear) -> None:
        self.gauge.setVisible(ear.score is not None)
        if ear.score is None or not ear.threshold:
            return set_text(self.score, "")
        set_text(self.score, with_heading(f"Score {ear.score:.2f}", f"(normal: up to {ear.threshold:.2f})"))
        self.gauge.styleSheet = _gauge(ear.score / ear.threshold / GAUGE_END)


def _series(ear: Ear, in_other_series: bool) -> str:
    if not in_other_series:
        return "" if ear.series is None else f"From series {ear.series}."
    source = "another series" if ear.series is None else f"series {ear.series}"
    return f"From {source}, not the loaded one. The views show this ear's crop of that series."


def _finding(finding: Finding) -> str:
    return f"<b>{escape(finding['text'])}</b>" if finding["decisive"] else f"Borderline: {escape(finding['text'])}"


def _contributor(ear: Ear, name: str, rank: int) -> str:
    red, green, blue = markers.colour(ear, name)
    dot = (
        f'<span style="color: #{red:02x}{green:02x}{blue:02x}">●</span>{rank}&nbsp;'
        if "score" in ear.decided_by
        else ""
    )
    words = f"{escape(title(name).lower())}&nbsp;{ear.shares[name]:.0%}"
    return dot + words


def _gauge(place: float) -> str:
    """A band that is green up to the normal limit, with a dark mark at the score."""
    mark, limit = min(max(place, 0.008), 0.992), 1 / GAUGE_END
    edges = sorted({0, limit, mark - 0.008, mark + 0.008, 1})
    stops = []
    for start, end in pairwise(edges):
        middle = (start + end) / 2
        colour = "black" if abs(middle - mark) < 0.008 else "#8fd1a8" if middle < limit else "#f0b9b4"
        stops += [f"stop:{start:.4f} {colour}", f"stop:{max(start, end - 0.0002):.4f} {colour}"]
    return f"background: qlineargradient(x1:0, y1:0, x2:1, y2:0, {', '.join(stops)});"


class Cards:
    def __init__(self) -> None:
        self.note = label()
        self.cards = {side: Card(side, self._on_click(side)) for side in SIDES}
        self.widget = column(self.note, *(card.widget for card in self.cards.values()))

    def refresh(self, scan: parts.Scan | None) -> None:
        result, chosen = results.current(scan), display.read(scan).side
        elsewhere = results.sides_in_other_series(scan)
        for side, card in self.cards.items():
            card.show(result.ears.get(side) if result else None, side == chosen, side in elsewhere)
        if scan is None:
            self.note.text = "Choose a loaded CT above, or open one."
        elif result:
            corrected = (
                ", from given or reviewed head landmarks" if result.head and result.head.source != "agents" else ""
            )
            self.note.text = f"Result for {scan.GetName()}{corrected}. Click an ear to see it."
        elif reason := results.why_outdated(scan):
            self.note.text = f"{reason} Analyse it again."
        else:
            self.note.text = f"{scan.GetName()} has not been analysed."

    @staticmethod
    def _on_click(side: Side) -> Callable[[], None]:
        return lambda: display.show_ear(parts.current_scan(), side)
