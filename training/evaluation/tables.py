"""The rows of an evaluation, summed up as Markdown."""

from collections.abc import Iterator

import numpy as np

from innerear.catalogue.landmarks import EAR_SETS, HEAD, SIDES
from innerear.catalogue.structures import COARSEST_OUTLINES

from .markdown import figure_table
from .rows import FINE, Contrast, column, contrasts, grouped, in_words, is_fine, why_missing
from .statistics import separation
from .trials import ANGLES, Row
from .verdicts import accuracy_tables, agreement_tables, pattern_tables, verdict_tables

SCORES = ("score", *(f"{score}_{name}" for name in EAR_SETS for score in "DUC"), "A")
# These lie anywhere along two parallel walls, so their errors would swamp a set's mean.
ILL_DEFINED = ("sigmoid_sinus", "external_canal")


def summarise(heads: list[Row], ears: list[Row]) -> str:
    """One section for each cohort.

    Args:
        heads: A row for each scan that has head landmarks.
        ears: A row for each ear.
    """
    sections = []
    for cohort in dict.fromkeys(row["cohort"] for row in heads + ears):
        own_heads, own_ears = ([row for row in rows if row["cohort"] == cohort] for rows in (heads, ears))
        people = len({row["patient"] for row in own_heads + own_ears})
        scans = len({row["case"] for row in own_heads + own_ears})
        sections += [f"## {cohort[0].upper()}{cohort[1:]}: {scans} scans of {people} people"]
        sections += [
            *_head_tables(own_heads),
            *verdict_tables(own_ears),
            *accuracy_tables(own_ears),
            *pattern_tables(own_ears),
            *agreement_tables(own_ears),
            *_auc_tables(own_ears),
            *_ear_tables(own_ears),
            *_anatomy_tables(own_ears),
        ]
    return "\n\n".join(sections) + "\n"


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
    refused = [row for row in heads if row.get("status") == "refused"]
    yield (
        f"Left out, of {len(heads)} scans: {len(refused)} refused. In the others, {column(heads, 'missed').sum():.0f} "
        "landmarks in the field were not found, and have no error. An ear that was not found has an overlap of 0."
    )


def _auc_tables(ears: list[Row]) -> Iterator[str]:
    def cells(contrast: Contrast, score: str) -> list[object]:
        abnormal, values, patients = contrast.scores(score)
        counts: list[object] = [f"{abnormal.sum()} + {(~abnormal).sum()}", in_words(contrast.left_out(score))]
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
        "Left out",
    ]
    groups = contrasts(ears)
    yield from figure_table(header, [[each.name, score, *cells(each, score)] for score in SCORES for each in groups])


def _ear_tables(ears: list[Row]) -> Iterator[str]:
    fine = list(filter(is_fine, ears))
    for title, rows in {f"{FINE} mm or finer": fine, "coarser": [row for row in ears if not is_fine(row)]}.items():
        normal = [row for row in rows if row["label"] == "normal"]
        sets = {
            name: [f"{each}_error" for each in names if each not in ILL_DEFINED] for name, names in EAR_SETS.items()
        }
        figures = {f"{name}, mm": column(normal, *names) for name, names in sets.items()}
        figures |= {f"{name}, mm": column(normal, f"{name}_error") for name in (*EAR_SETS["set_a"], *EAR_SETS["set_b"])}
        figures["Midpoint of the round window, mm"] = column(normal, "round_window_error")
        figures["Labyrinth Dice, normal"] = column(normal, "dice")
        figures["Labyrinth Dice, malformed"] = column([row for row in rows if row["label"] != "normal"], "dice")
        figures["Error of cochlear A, %"] = 100 * column(rows, "cochlear_a_error")
        pairs = (column(own, "cochlear_a") for own in grouped((r for r in rows if "voxel" in r), "patient").values())
        figures["Change in A between voxel sizes, mm"] = np.array([np.ptp(pair) for pair in pairs if len(pair) > 1])
        if any(map(len, figures.values())):
            yield _spread_table(f"Ears, {title} (set B without sinus and external canal)", figures)
            unscored = why_missing(row for row in rows if row.get("status") not in ("scored", "measured"))
            yield (
                f"Left out, of {len(rows)} ears: {in_words(unscored)}. In the normal ones, "
                f"{column(normal, 'missed').sum():.0f} labelled landmarks were not found, and have no error."
            )


def _anatomy_tables(ears: list[Row]) -> Iterator[str]:
    """Most candidates for an implant are infants, so they also come apart."""
    for title, rows in {"Outlines": ears, "Outlines in infants": [r for r in ears if r.get("age") == "infant"]}.items():
        figures = {f"Dice, {each.id}": column(rows, f"{each.id}_dice") for each in COARSEST_OUTLINES}
        figures["Geniculate ganglion from the facial canal, mm"] = column(rows, "ganglion_to_canal")
        figures["First turn's wall, % from the true outline's"] = 100 * column(rows, "first_turn_error")
        figures["First turn's wall, % from Schurzig's formula"] = 100 * column(rows, "first_turn_from_formula")
        if any(map(len, figures.values())):
            yield _spread_table(title, figures)


def _spread_table(title: str, figures: dict[str, np.ndarray]) -> str:
    body = [[name, x.mean(), np.median(x), x.min(), x.max(), len(x)] for name, x in figures.items() if len(x)]
    return "".join(figure_table([title, "Mean", "Median", "Least", "Most", "Count"], body, digits=3))
