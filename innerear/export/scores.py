"""The published scores and each landmark's search, as rows against the range of normal ears."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..catalogue.landmarks import SET_TITLES, Side, title
from ..records.result import Result, Span

EXPLANATION = (
    "D: how much the shapes of repeated searches disagree. U: how much the agents hesitate. C: D and U combined. "
    "A: the autoencoder's worst patch. A landmark's scatter is how far its runs end from their median, and its "
    "hesitation is its part of U. The normal range holds 95% of normal ears, so a normal ear has a few values above "
    "it. None of these decides the verdict."
)


@dataclass(frozen=True)
class Row:
    title: str
    values: dict[Side, float | None]
    normal: Span | None  # None if the models did not measure it

    def is_above(self, side: Side) -> bool:
        value = self.values.get(side)
        return value is not None and self.normal is not None and value > self.normal[1]

    def text(self, side: Side) -> str:
        value = self.values.get(side)
        return "" if value is None else f"{_short(value)}{' ▲' * self.is_above(side)}"

    @property
    def normal_text(self) -> str:
        return " to ".join(map(_short, self.normal or ()))


def score_rows(result: Result) -> list[Row]:
    """A score is one number, or one for each set of landmarks."""
    by_side: dict[Side, dict[str, float | None]] = {side: {} for side in result.ears}
    titles = {}
    for side, ear in result.ears.items():
        for letter, score in ear.scores.items():
            for name, value in score.items() if isinstance(score, dict) else [("", score)]:
                key = f"{letter}_{name}" if name else letter
                titles[key], by_side[side][key] = f"{letter}, {SET_TITLES.get(name, name)}" if name else letter, value
    titles.pop("innerear", None)  # our own score, which has its threshold
    return _rows(titles, by_side, result.normal_ranges.scores)


def landmark_rows(result: Result) -> list[tuple[Row, Row]]:
    """The scatter in mm, and the hesitation, of each ear landmark."""
    ears, ranges = result.ears.items(), result.normal_ranges
    titles = {name: title(name) for _, ear in ears for name in ear.spreads}
    scatters = _rows(titles, {side: ear.spreads for side, ear in ears}, ranges.spreads)
    return list(
        zip(scatters, _rows(titles, {side: ear.hesitations for side, ear in ears}, ranges.hesitations), strict=True)
    )


def _rows(
    titles: dict[str, str], by_side: Mapping[Side, Mapping[str, float | None]], normal: dict[str, Span]
) -> list[Row]:
    return [
        Row(text, {side: own.get(key) for side, own in by_side.items()}, normal.get(key))
        for key, text in titles.items()
    ]


def _short(value: float) -> str:
    """Two significant digits, without an exponent."""
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")
