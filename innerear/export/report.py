"""The report: one self-contained page with a viewer for each ear, which also prints on A4."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..catalogue.hazards import HAZARDS
from ..catalogue.landmarks import SIDES, Side, title
from ..catalogue.structures import BY_ID, COARSEST_OUTLINES, LABYRINTH
from ..findings.verdict import asymmetries, quantity_of
from ..records.result import Ear, Result
from . import summary
from .pages import render
from .scores import EXPLANATION, landmark_rows, score_rows
from .viewer_data import viewer_data

# The measurement, or else the plane, that shows a finding which is not itself a measurement.
SHOWN_BY = {
    "cavity": "vestibule_length",
    "otocyst": "vestibule_length",
    "cyst": "mid_modiolar",
    "fused_turns": "fused_volume",
    "new_bone": "new_bone_volume",
    "cochlea": "cochlear_view",
    "modiolus": "mid_modiolar",
    "superior_canal": "poschl",
    "posterior_canal": "stenvers",
}


def report_html(result: Result) -> str:
    ears = {side: result.ears[side] for side in SIDES if side in result.ears}
    # An ear that a one-ear scan does not show takes no room.
    wide = {side: ear for side, ear in ears.items() if ear.measurements} or ears
    pictured = [side for side, ear in wide.items() if ear.planes and "roi" in ear.images]
    with ThreadPoolExecutor() as threads:
        viewers = dict(zip(pictured, threads.map(viewer_data, map(ears.__getitem__, pictured), pictured), strict=True))
    quantities = {name: quantity_of(name, each) for ear in wide.values() for name, each in ear.measurements.items()}
    in_checklist = {each["about"] for ear in wide.values() for each in (ear.surgical or {}).values()}
    return render(
        "report.html",
        ("volume.js", "slices.js", "surfaces.js", "report.js"),
        result=result,
        ears=wide,
        others={side: ear for side, ear in ears.items() if side not in wide},
        viewers=viewers,
        quantities={
            name: each for name, each in quantities.items() if name not in in_checklist and _is_listed(name, wide)
        },
        differences=list(asymmetries(result).values()),
        hazard_titles={name: rule.title for name, rule in HAZARDS.items()},
        structures=(*LABYRINTH, *COARSEST_OUTLINES),
        left_out=_left_out,
        shown_by=_shown_by,
        score_chart=lambda ear: _score_chart(ear, result.normal_scores),
        scores=score_rows(result),
        landmarks=landmark_rows(result),
        explanation=EXPLANATION,
        words=summary,
    )


def _is_listed(name: str, ears: dict[Side, Ear]) -> bool:
    """The extent of new bone or of a cyst is listed only where there is one."""
    return not name.endswith("_angle") or any(ear.measurements[name]["value"] is not None for ear in ears.values())


def _shown_by(ear: Ear, about: str) -> str:
    name = SHOWN_BY.get(about, about)
    is_measured = name in ear.measurements and ear.measurements[name]["value"] is not None
    return name if is_measured or name in ear.planes else "axial"


def _left_out(ear: Ear) -> str:
    """The structures that have no outline, by reason."""
    reasons: dict[str, list[str]] = {}
    for name in (name for name in ear.not_assessed if name in BY_ID):
        reasons.setdefault(ear.not_assessed[name], []).append(title(name).lower())
    return " ".join(f"Not outlined: {', '.join(names)}. {reason}" for reason, names in reasons.items())


def _score_chart(ear: Ear, normal_scores: list[float]) -> dict[str, Any]:
    """A histogram of normal ears' scores, with the threshold and this ear, across a width of 80."""
    assert ear.score is not None and ear.threshold is not None
    top = max(2 * ear.threshold, 1.1 * ear.score)
    counts, _ = np.histogram(normal_scores, 40, (0, top))
    bars = "".join(f"M{2 * n + 1} 11v{-height:.1f}" for n, height in enumerate(7 * counts / counts.max(initial=1)))
    threshold, score = (round(80 * value / top, 1) for value in (ear.threshold, ear.score))
    return {"bars": bars, "threshold": threshold, "score": score, "caption": min(max(score, 11), 69)}
