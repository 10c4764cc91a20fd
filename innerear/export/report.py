"""One self-contained page that prints on A4. Every text that goes into it is escaped."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np

from ..anatomy.planes import TITLES
from ..catalogue.landmarks import SIDES, Side
from ..findings.verdict import asymmetries, quantity_of
from ..records.result import Ear, Result
from .pictures import VIEWS, Pictures
from .scores import EXPLANATION, Row, landmark_rows, score_rows
from .summary import (
    DISCLAIMER,
    describe_evidence,
    describe_gaps,
    describe_measurement,
    describe_patterns,
    describe_shares,
    headline,
)

NOT_ANALYSED = Ear("not_assessable", "This ear was not asked for.")
PICTURE_KEY = (
    "Pictures are 22 mm wide, in a bone window, with a 5 mm bar; the patient's right is on the left. Red marks what "
    "differs from normal ears. Yellow calipers carry the letters of the table, and are dashed where they lie outside "
    "the plane. In 3D the cochlea is blue."
)


def report_html(result: Result) -> str:
    ears = {side: result.ears.get(side, NOT_ANALYSED) for side in SIDES}
    series = sorted({ear.series for ear in ears.values() if ear.series is not None})
    heading = escape(result.label or "No case label")
    source = f"Series {' and '.join(map(str, series))}" if series else "No series number"
    sections = [
        _side_by_side(_card(side, ear, result.normal_scores) for side, ear in ears.items()),
        _side_by_side(_pictures(side, ear) for side, ear in ears.items()),
        *(
            [_tag("p", PICTURE_KEY, "note"), _measurements(result, ears)]
            if any(ear.planes for ear in ears.values())
            else []
        ),
        _scan_and_model(result, ears),
        _searches(result),
    ]
    # Browsers repeat a table's head on each printed page.
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>InnerEar: {heading}</title>
<style>{Path(__file__).with_suffix(".css").read_text(encoding="utf-8")}</style></head>
<body><table class="page">
<thead><tr><th><header><h1>{heading}</h1><span>{source} · InnerEar, research software</span></header></th></tr></thead>
<tbody><tr><td>{"".join(sections)}</td></tr></tbody>
</table></body></html>
"""


def _card(side: Side, ear: Ear, normal_scores: list[float]) -> str:
    outcome = headline(ear) if ear.verdict else ear.status.replace("_", " ")
    title = _tag("h2", f"{side.capitalize()} ear ({side[0].upper()}): {outcome}")
    if not ear.verdict:
        return f'<section class="card">{title}{_tag("p", ear.reason or "")}</section>'
    findings = [
        _tag("li", each["text"], "decisive")
        if each["decisive"]
        else _tag("li", f"Borderline: {each['text']}", "borderline")
        for each in ear.findings
    ]
    parts = [
        title,
        *(_tag("p", line, "note" if index else "decisive") for index, line in enumerate(describe_patterns(ear))),
        _tag("p", describe_evidence(ear)),
        f"<ul>{''.join(findings)}</ul>",
        _score_chart(ear, normal_scores),
        _tag("p", describe_shares(ear), "note"),
        _tag("p", describe_gaps(ear), "note"),
    ]
    return f'<section class="card {escape(ear.verdict)}">{"".join(parts)}</section>'


def _score_chart(ear: Ear, normal_scores: list[float]) -> str:
    """A histogram of normal ears' scores, with the threshold and this ear."""
    assert ear.score is not None and ear.threshold is not None
    top = max(2 * ear.threshold, 1.1 * ear.score)
    counts, _ = np.histogram(normal_scores, 40, (0, top))
    heights = 7 * counts / max(counts.max(), 1)
    bars = "".join(f"M{2 * index + 1} 11v{-height:.1f}" for index, height in enumerate(heights))
    threshold, score = (round(80 * value / top, 1) for value in (ear.threshold, ear.score))
    return (
        f'<svg class="scores" viewBox="0 0 80 15"><path d="{bars}" stroke="#9aa7b3" stroke-width="1.8"/>'
        f'<path d="M0 11h80" stroke="#505a64" stroke-width=".2"/>'
        f'<path d="M{threshold} 4v8" stroke="#505a64" stroke-width=".3" stroke-dasharray=".6"/>'
        f'<text x="{threshold - 0.5}" y="14.4" fill="#505a64">normal ears up to {ear.threshold:.2f}</text>'
        f'<path d="M{score} 3.4v7.6" stroke="#1c2229" stroke-width=".7"/>'
        f'<text x="{np.clip(score, 11, 69)}" y="2.7" text-anchor="middle" font-weight="bold">'
        f"score {ear.score:.2f}</text></svg>"
    )


def _pictures(side: Side, ear: Ear) -> str:
    if not (ear.planes and ear.images):
        return "<div></div>"
    pictures = Pictures(ear, side)
    figures = {
        TITLES.get(name, name) + "*" * bool(plane["substitute"]): pictures.plane(name)
        for name, plane in ear.planes.items()
    }
    figures |= {view: pictures.surface(view) for view in VIEWS}
    substitutes = dict.fromkeys(f"* {plane['substitute']}" for plane in ear.planes.values() if plane["substitute"])
    shown = (f"<figure>{picture}{_tag('figcaption', caption)}</figure>" for caption, picture in figures.items())
    return f'<div><div class="pictures">{"".join(shown)}</div>{_tag("p", " ".join(substitutes), "note")}</div>'


def _measurements(result: Result, ears: dict[Side, Ear]) -> str:
    def cell(ear: Ear, name: str) -> str:
        measurement = ear.measurements.get(name)
        flags = ["decisive" if each["decisive"] else "borderline" for each in ear.findings if each["about"] == name]
        return _tag(
            "td", describe_measurement(measurement), "".join(flags) if measurement and measurement["error"] else "note"
        )

    quantities = {name: quantity_of(name, each) for ear in ears.values() for name, each in ear.measurements.items()}
    rows = [
        _tag("td", quantity.tag, "note")
        + _tag("td", quantity.title)
        + "".join(cell(ear, name) for ear in ears.values())
        + _tag("td", f"{quantity.normal} ({quantity.source})" if quantity.normal else "", "note")
        for name, quantity in quantities.items()
    ]
    differences = asymmetries(result).values()
    compared = all(ear.measurements for ear in ears.values())
    symmetry = "; ".join(differences) or "The two sides agree within the expected errors"
    return _table("Measurements", ["", "Value ± expected error", "Right", "Left", "Published normal"], rows) + _tag(
        "p", f"{symmetry}." if compared else ""
    )


def _searches(result: Result) -> str:
    """The published scores, and each landmark's scatter and hesitation."""

    def cells(row: Row) -> str:
        values = (_tag("td", row.text(side), "borderline" * row.is_above(side)) for side in SIDES)
        return "".join(values) + _tag("td", row.normal_text, "note")

    if not (scores := [_tag("td", row.title) + cells(row) for row in score_rows(result)]):
        return ""
    landmarks = [_tag("td", row.title) + cells(row) + cells(hesitation) for row, hesitation in landmark_rows(result)]
    header = ["Landmark", "Scatter, mm: right", "Left", "Normal", "Hesitation: right", "Left", "Normal"]
    return (
        _table("Published scores", ["Score", "Right", "Left", "Normal ears"], scores)
        + _tag("p", f"{EXPLANATION} ▲ is above the normal range.", "note")
        + (_table("The landmarks' searches", header, landmarks) if landmarks else "")
    )


def _scan_and_model(result: Result, ears: dict[Side, Ear]) -> str:
    scan = result.scan
    thickness = f", slices up to {scan.slice_thickness:g} mm thick" if scan.slice_thickness else ""
    at_ears = (f"{side} {ear.resolution:.2f} mm" for side, ear in ears.items() if ear.resolution)
    facts = {
        "Scan": "{} x {} x {} voxels".format(*scan.size)
        + " of {:.2f} x {:.2f} x {:.2f} mm".format(*scan.spacing)
        + thickness,
        "Resolution": ", ".join(at_ears) or "unknown",
        "Model": f"{result.model['name']} ({result.model['checksum'][:12]}), InnerEar {result.versions['innerear']}",
        "Limits": DISCLAIMER,
    }
    return _table("Scan, model and limits", [], [_tag("td", name) + _tag("td", fact) for name, fact in facts.items()])


def _table(title: str, header: list[str], rows: list[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in ["".join(_tag("th", each) for each in header), *rows])
    return f'<section class="figures">{_tag("h2", title)}<table>{body}</table></section>'


def _side_by_side(columns: Iterable[str]) -> str:
    return f'<div class="ears">{"".join(columns)}</div>'


def _tag(name: str, text: str, style: str = "") -> str:
    return f'<{name} class="{style}">{escape(text)}</{name}>'
