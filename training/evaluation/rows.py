"""Selects and groups the rows of an evaluation, and accounts for the ears that a figure leaves out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from innerear.catalogue.measurements import within

from .trials import Row

FINE = 0.6  # mm


@dataclass(frozen=True)
class Contrast:
    """Abnormal ears and the normal ones that an AUC compares them with."""

    name: str
    ears: list[Row]
    excluded: Counter[str]  # how many other ears were left out, by reason

    def scores(self, score: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """For the ears that have the column `score`: which are abnormal, their scores, and their patients."""
        kept = [row for row in self.ears if has(row, score)]
        abnormal = np.array([row["label"] != "normal" for row in kept], bool)
        return abnormal, column(kept, score), [row["patient"] for row in kept]

    def left_out(self, score: str) -> Counter[str]:
        """How many ears `scores` leaves out, by reason."""
        return self.excluded + why_missing(row for row in self.ears if not has(row, score))


def contrasts(ears: list[Row]) -> list[Contrast]:
    """All malformations together, then each, against every normal ear.

    A score can depend on resolution. So where only normal ears are coarsely scanned, each comes again without those.
    """
    classes = grouped(ears, "label")
    normal, unlabelled = classes.pop("normal", []), Counter(unlabelled=len(classes.pop("unknown", [])))
    if not normal:
        return []
    abnormal = [row for rows in classes.values() for row in rows]
    groups = [("all", abnormal)] * (len(classes) > 1) + list(classes.items())
    found = [Contrast(name, normal + rows, unlabelled) for name, rows in groups]
    fine = list(filter(is_fine, normal))
    if 0 < len(fine) < len(normal) and all(map(is_fine, abnormal)):
        excluded = unlabelled + Counter({f"coarser than {FINE} mm": len(normal) - len(fine)})
        found += [Contrast(f"{name}, {FINE} mm or finer", fine + rows, excluded) for name, rows in groups]
    return found


def why_missing(rows: Iterable[Row]) -> Counter[str]:
    """Counts rows that lack some value by their status. The CSV files have each one's reason in full."""
    statuses = (row.get("status", "not scored").replace("_", " ") for row in rows)
    return Counter("without this score" if status == "scored" else status for status in statuses)


def in_words(left_out: Counter[str]) -> str:
    """Such as "2 refused, 1 unlabelled", or "0"."""
    return ", ".join(f"{count} {reason}" for reason, count in left_out.most_common() if count) or "0"


def has(row: Row, name: str) -> bool:
    return bool(len(column([row], name)))


def is_fine(row: Row) -> bool:
    """An ear of unknown resolution counts as fine, so that it is reported by its status."""
    return within(row.get("resolution") or 0, FINE)


def column(rows: Iterable[Row], *names: str) -> np.ndarray:
    """The values of the named columns, without the missing ones."""
    values = np.array([row.get(name) for row in rows for name in names], dtype=float)
    return values[~np.isnan(values)]


def grouped(rows: Iterable[Row], name: str) -> dict[str, list[Row]]:
    """The rows by their value in the column `name`."""
    groups = defaultdict(list)
    for row in rows:
        if name in row:
            groups[row[name]].append(row)
    return groups
