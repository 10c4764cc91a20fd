"""The new bundle beside the old, on patients in the training data of neither."""

from collections.abc import Iterator, Sequence

import numpy as np

from innerear.catalogue.landmarks import SIDES, from_named
from innerear.core.geometry import distances

from ..cases.labelled import LabelledCase
from ..cases.predictions import Prediction
from .markdown import markdown_table

Row = tuple[str, str, str]


def compare(cases: Sequence[LabelledCase], old: Sequence[Prediction], new: Sequence[Prediction]) -> str:
    """A Markdown table. A mean counts only the points or ears that both bundles found; the next row has the rest.

    Args:
        cases: The held-out cases.
        old: The old bundle's prediction for each.
        new: The new bundle's.
    """
    groups: dict[str, Sequence[str]] = {"Head landmarks": ["head"], "Ear landmarks": SIDES}
    groups |= {name: [name] for name in cases[0].sets}
    rows: list[Row] = []
    for title, own in groups.items():
        rows += _landmark_rows(title, *(_errors(cases, predictions, own) for predictions in (old, new)))
    rows += [*_outline_rows(cases, old, new), *_verdict_rows(cases, old, new)]
    return markdown_table(["", "Old", "New"], rows)


def _errors(cases: Sequence[LabelledCase], predictions: Sequence[Prediction], groups: Sequence[str]) -> np.ndarray:
    pairs = [
        (case.points[group], prediction.points.get(group, {}))
        for case, prediction in zip(cases, predictions, strict=True)
        for group in groups
        if case.points[group]
    ]
    gaps = [distances(*(from_named(list(labels), points) for points in (labels, found))) for labels, found in pairs]
    return np.concatenate([[], *gaps])


def _landmark_rows(title: str, old: np.ndarray, new: np.ndarray) -> Iterator[Row]:
    if not len(old):
        return
    counted = ~np.isnan(new) & (~np.isnan(old) | np.isnan(old).all())
    if counted.any():
        before, after = (f"{errors[counted].mean():.2f}".replace("nan", "-") for errors in (old, new))
        yield f"{title}: mean error of {counted.sum()} points, mm", before, after
    yield f"{title}: not found, of {len(old)}", str(np.isnan(old).sum()), str(np.isnan(new).sum())


def _outline_rows(cases: Sequence[LabelledCase], old: Sequence[Prediction], new: Sequence[Prediction]) -> Iterator[Row]:
    pairs = [(a.dice[side], b.dice[side]) for a, b in zip(old, new, strict=True) for side in a.dice if side in b.dice]
    if pairs:
        before, after = np.mean(pairs, axis=0)
        yield f"Labyrinth: mean Dice of {len(pairs)} ears", f"{before:.2f}", f"{after:.2f}"
    if outlined := [(n, side) for n, case in enumerate(cases) for side in case.outlined_ears]:
        lost = [str(sum(side not in each[n].dice for n, side in outlined)) for each in (old, new)]
        yield f"Labyrinth: not segmented, of {len(outlined)}", lost[0], lost[1]


def _verdict_rows(cases: Sequence[LabelledCase], old: Sequence[Prediction], new: Sequence[Prediction]) -> Iterator[Row]:
    for finding, wrong in {"normal": "atypical", "malformed": "typical"}.items():
        ears = [(n, side) for n, case in enumerate(cases) for side in SIDES if case.ear_labels[side] == finding]
        before, after = ([each[n].verdicts.get(side) for n, side in ears] for each in (old, new))
        for text, verdict in {f"called {wrong}": wrong, "not assessable": None}.items() if ears else ():
            counts = str(before.count(verdict)), str(after.count(verdict))
            yield f"{finding.capitalize()} ears {text}, of {len(ears)}", *counts
