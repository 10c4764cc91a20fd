"""The two papers' figures, for each cohort that has their data."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from innerear.catalogue.landmarks import HEAD, SIDES

from .rows import Contrast, column, contrasts, grouped, in_words
from .trials import ANGLES, Row

PLOTTED = ("score", "D_set_a", "U_set_a", "C_set_a", "D_set_b", "U_set_b", "C_set_b", "A")


def draw_plots(heads: list[Row], ears: list[Row], folder: Path) -> list[Path]:
    """Writes the plots as PNG files, and returns their paths.

    Args:
        heads: A row for each scan that has head landmarks.
        ears: A row for each ear.
        folder: Where to write.
    """
    paths = []
    for cohort, kind, figure in _figures(heads, ears):
        figure.suptitle(cohort[0].upper() + cohort[1:])
        paths.append(folder / f"{re.sub(r'[^a-z0-9]+', '_', cohort.lower())}_{kind}.png")
        figure.savefig(paths[-1], dpi=110)
    return paths


def _figures(heads: list[Row], ears: list[Row]) -> Iterator[tuple[str, str, Figure]]:
    for cohort, rows in grouped(heads, "cohort").items():
        yield (cohort, "grid", _rotation_grid(rows)) if "turn_yaw" in rows[0] else (cohort, "head", _head(rows))
    for cohort, rows in grouped(ears, "cohort").items():
        if groups := contrasts(rows):
            yield cohort, "scores", _scores(groups[0])


def _head(heads: list[Row]) -> Figure:
    figure = Figure(figsize=(14, 4.5), layout="constrained")
    overlaps = {f"{side} {name}": column(heads, f"{side}_{name.lower()}") for name in ("IoU", "Dice") for side in SIDES}
    panels = {
        "Landmark error, mm": {str(number): column(heads, name) for number, name in enumerate(HEAD, 1)},
        "Angle error, degrees": {name: column(heads, name) for name in ANGLES},
        "Overlap of the tight ROI": overlaps,
    }
    for axes, (title, boxes) in zip(figure.subplots(1, 3, width_ratios=(2, 1, 1.4)), panels.items(), strict=True):
        axes.boxplot(list(boxes.values()))
        axes.set(title=title, xticklabels=list(boxes))
    return figure


def _rotation_grid(heads: list[Row]) -> Figure:
    figure = Figure(figsize=(13, 5.5), layout="constrained")
    found = [row for row in heads if "yaw" in row]
    errors = {
        "Mean landmark error, mm": [column([row], *HEAD).mean() for row in found],
        "Angle errors summed, degrees": [column([row], *ANGLES).sum() for row in found],
    }
    for axes, (title, values) in zip(
        figure.subplots(1, 2, subplot_kw={"projection": "3d"}), errors.items(), strict=True
    ):
        dots = axes.scatter(*(column(found, f"turn_{name}") for name in ANGLES), c=values, depthshade=False)
        axes.set(
            title=f"{title}; head found in {len(found)} of {len(heads)}", xlabel="yaw", ylabel="roll", zlabel="pitch"
        )
        figure.colorbar(dots, shrink=0.7, pad=0.1)
    return figure


def _scores(contrast: Contrast) -> Figure:
    figure = Figure(figsize=(14, 8.5), layout="constrained")
    half = len(PLOTTED) // 2
    layout: Any = [["roc"] * half + ["recall"] * half, list(PLOTTED)]
    panels = figure.subplot_mosaic(layout, height_ratios=(1.7, 1))
    for score in PLOTTED:
        abnormal, values, _ = contrast.scores(score)
        panels[score].boxplot([values[~abnormal], values[abnormal]], widths=0.6)
        panels[score].set(title=score, xticklabels=["normal", "abnormal"])
        if 0 < abnormal.sum() < len(abnormal):
            counts = f"{abnormal.sum()} + {(~abnormal).sum()} ears; left out: {in_words(contrast.left_out(score))}"
            label = f"{score}: AUC {roc_auc_score(abnormal, values):.2f} of {counts}"
            width = 3 if score == "score" else 1.2
            panels["roc"].plot(*roc_curve(abnormal, values)[:2], label=label, linewidth=width)
            panels["recall"].plot(*np.array(precision_recall_curve(abnormal, values)[:2])[::-1], linewidth=width)
    panels["roc"].set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    panels["recall"].set(title="Precision and recall", xlabel="Recall", ylabel="Precision")
    if panels["roc"].lines:
        panels["roc"].legend(loc="lower right")
    return figure
