"""The rows of an evaluation, summed up as Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from innerear.catalogue.landmarks import EAR_SETS, HEAD, SIDES
from innerear.catalogue.measurements import within

from .statistics import separation
from .trials import ANGLES, Row

SCORES = ("ours", *(f"{score}_{name}" for name in EAR_SETS for score in "DUC"), "A")
FINE = 0.6  # mm
LOOSE = ("sigmoid_sinus", "external_canal")  # nearest points of two walls that run side by side


def summarise(heads: list[Row], ears: list[Row]) -> str:
    sections = []
    for cohort in dict.fromkeys(row["cohort"] for row in heads + ears):
        own_heads, own_ears = ([row for row in rows if row["cohort"] == cohort] for rows in (heads, ears))
        people = len({row["patient"] for row in own_heads + own_ears})
        scans = len({row["case"] for row in own_heads + own_ears})
        sections += [f"## {cohort[0].upper()}{cohort[1:]}: {scans} scans of {people} people"]
        sections += [
            *_head_tables(own_heads),
            *_verdict_tables(own_ears),
            *_auc_tables(own_ears),
            *_ear_tables(own_ears),
        ]
    return "\n\n".join(sections) + "\n"


def column(rows: Iterable[Row], *names: str) -> np.ndarray:
    """The values that these columns have."""
    values = np.array([row.get(name) for row in rows for name in names], dtype=float)
    return values[~np.isnan(values)]


def grouped(rows: Iterable[Row], name: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        if name in row:
            groups[row[name]].append(row)
    return groups


def contrasts(ears: list[Row]) -> dict[str, list[Row]]:
    """Each malformation, and all of them, with the normal ears. If all are finely scanned, so are those."""
    classes = grouped(ears, "label")
    normal, _ = classes.pop("normal", []), classes.pop("unknown", [])
    abnormal = [row for rows in classes.values() for row in rows]
    if all(map(_is_fine, abnormal)):
        normal = list(filter(_is_fine, normal)) or normal
    everything = {"all": abnormal} if len(classes) > 1 else {}
    return {name: normal + rows for name, rows in (everything | classes).items()} if normal else {}


def scored(rows: list[Row], score: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Which of the ears that have this score are abnormal, their scores, and their patients."""
    kept = [row for row in rows if row.get(score) is not None]
    return np.array([row["label"] != "normal" for row in kept], bool), column(kept, score), [r["patient"] for r in kept]


def _is_fine(row: Row) -> bool:
    return within(row.get("resolution") or 0, FINE)


def _head_tables(heads: list[Row]) -> Iterator[str]:
    if not heads:
        return
    per_head = [
        {"landmarks": column([row], *HEAD).mean(), "angles": column([row], *ANGLES).sum()}
        for row in heads
        if len(column([row], *HEAD))
    ]
    figures = {
        **{f"{number} {name}, mm": column(heads, name) for number, name in enumerate(HEAD, 1)},
        "All landmarks, mm": column(heads, *HEAD),
        "Points 1, 2, 4, 6, 7, 9, mm": column(heads, *(HEAD[row] for row in (0, 1, 3, 5, 6, 8))),
        "Each scan's mean, mm": column(per_head, "landmarks"),
        **{f"{name.capitalize()}, degrees": column(heads, name) for name in ANGLES},
        "Angles summed, degrees": column(per_head, "angles"),
        "ROI IoU": column(heads, *(f"{side}_iou" for side in SIDES)),
        "ROI Dice": column(heads, *(f"{side}_dice" for side in SIDES)),
    }
    yield _spread_table("Head: error or overlap", figures)
    yield f"Landmarks in the field that were not found: {column(heads, 'missed').sum():.0f}."


def _verdict_tables(ears: list[Row]) -> Iterator[str]:
    def counts(name: str, rows: list[Row]) -> list[object]:
        scored = [row for row in rows if row.get("verdict")]
        flagged = [sum(kind in row["decided_by"] for row in scored) for kind in ("score", "findings")]
        atypical = sum(row["verdict"] == "atypical" for row in scored)
        return [
            name,
            len(rows),
            len(rows) - len(scored),
            atypical,
            f"{atypical / max(len(scored), 1):.0%}",
            *flagged,
        ]

    normal = [row for row in ears if row["label"] == "normal"]
    body = [counts(label, rows) for label, rows in grouped(ears, "label").items()]
    body += [
        counts(f"normal: {k}", rows) for by in ("age", "protocol", "voxel") for k, rows in grouped(normal, by).items()
    ]
    yield from _table(["Ears", "Count", "Not scored", "Atypical", "Share", "By score", "By findings"], body)


def _auc_tables(ears: list[Row]) -> Iterator[str]:
    def cells(rows: list[Row], score: str) -> list[object]:
        abnormal, values, patients = scored(rows, score)
        counts: list[object] = [f"{abnormal.sum()} + {(~abnormal).sum()}", len(rows) - len(values)]
        if abnormal.all() or not abnormal.any():
            return ["", "", "", "", *counts]
        found = separation(abnormal, values, patients)
        interval = "{:.2f} to {:.2f}".format(*found.interval)
        return [f"{found.auc:.3f}", interval, found.best_f1, found.best_accuracy, *counts]

    header = [
        "Against normal",
        "Score",
        "AUC",
        "95% interval",
        "Best F1",
        "Best accuracy",
        "Abnormal + normal",
        "Not scored",
    ]
    groups = contrasts(ears).items()
    yield from _table(header, [[name, score, *cells(rows, score)] for score in SCORES for name, rows in groups])


def _ear_tables(ears: list[Row]) -> Iterator[str]:
    fine = list(filter(_is_fine, ears))
    for title, rows in {f"{FINE} mm or finer": fine, "coarser": [row for row in ears if not _is_fine(row)]}.items():
        normal = [row for row in rows if row["label"] == "normal"]
        sets = {name: [f"{each}_error" for each in names if each not in LOOSE] for name, names in EAR_SETS.items()}
        figures = {f"{name}, mm": column(normal, *names) for name, names in sets.items()}
        figures |= {f"{name}, mm": column(normal, f"{name}_error") for name in (*EAR_SETS["set_a"], *EAR_SETS["set_b"])}
        figures["Labyrinth Dice, normal"] = column(normal, "dice")
        figures["Labyrinth Dice, malformed"] = column([row for row in rows if row["label"] != "normal"], "dice")
        figures["Error of cochlear A, %"] = 100 * column(rows, "cochlear_a_error")
        pairs = (column(own, "cochlear_a") for own in grouped((r for r in rows if "voxel" in r), "patient").values())
        figures["Change in A between voxel sizes, mm"] = np.array([np.ptp(pair) for pair in pairs if len(pair) > 1])
        if any(map(len, figures.values())):
            yield _spread_table(f"Ears, {title} (set B without sinus and external canal)", figures)


def _spread_table(title: str, figures: dict[str, np.ndarray]) -> str:
    body = [[name, x.mean(), np.median(x), x.min(), x.max(), len(x)] for name, x in figures.items() if len(x)]
    return "".join(_table([title, "Mean", "Median", "Least", "Most", "Count"], body, digits=3))


def _table(header: Sequence[str], body: Sequence[Sequence[object]], digits: int = 2) -> Iterator[str]:
    """Nothing, if it has no rows. Names from users' files stay text."""

    def shown(cell: object) -> str:
        return f"{cell:.{digits}f}" if isinstance(cell, float) else re.sub(r"([\\|<\[`*&])", r"\\\1", str(cell))

    if body:
        yield "\n".join(f"| {' | '.join(map(shown, row))} |" for row in (header, ["---"] * len(header), *body))
