"""Tables of how often the verdict and the patterns are right, and how calipers agree with a person's."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.stats import binomtest

from innerear.catalogue.measurements import QUANTITIES

from .markdown import figure_table
from .rows import grouped, in_words, why_missing
from .trials import Row

MOST_LISTED = 60  # missed ears; `ears.csv` has them all


def verdict_tables(ears: list[Row]) -> Iterator[str]:
    def counts(name: str, rows: list[Row]) -> list[object]:
        scored = [row for row in rows if row.get("verdict")]
        flagged = [sum(kind in row["decided_by"] for row in scored) for kind in ("score", "findings")]
        atypical = sum(row["verdict"] == "atypical" for row in scored)
        return [
            name,
            len(rows),
            len(scored),
            in_words(why_missing(row for row in rows if not row.get("verdict"))),
            atypical,
            f"{atypical / len(scored):.0%}" if scored else "",
            *flagged,
        ]

    normal = [row for row in ears if row["label"] == "normal"]
    body = [counts(label, rows) for label, rows in grouped(ears, "label").items()]
    body += [
        counts(f"normal: {k}", rows) for by in ("age", "protocol", "voxel") for k, rows in grouped(normal, by).items()
    ]
    yield from figure_table(
        ["Ears", "Count", "Scored", "Left out", "Atypical", "Of those scored", "By score", "By findings"], body
    )


def accuracy_tables(ears: list[Row]) -> Iterator[str]:
    """Among the ears that have a verdict. The two ears of a patient count as independent."""
    scored = [row for row in ears if row.get("verdict") and row["label"] != "unknown"]
    groups = {
        "Sensitivity": [row["verdict"] == "atypical" for row in scored if row["label"] != "normal"],
        "Specificity": [row["verdict"] == "typical" for row in scored if row["label"] == "normal"],
    }
    body = []
    for name, right in groups.items():
        if right:
            interval = binomtest(sum(right), len(right)).proportion_ci(method="wilson")
            body.append([name, f"{sum(right)} of {len(right)}", np.mean(right), "{:.2f} to {:.2f}".format(*interval)])
    yield from figure_table(["The verdict's", "Right", "Share", "95% interval"], body)
    missed = [row for row in ears if row["label"] not in ("normal", "unknown") and row.get("verdict") != "atypical"]
    listed = [[row["case"], row["side"], row["label"], row.get("verdict") or row["status"]] for row in missed]
    yield from figure_table([f"Missed: {len(missed)}", "Side", "Label", "Outcome"], listed[:MOST_LISTED])


def pattern_tables(ears: list[Row]) -> Iterator[str]:
    """Each class, with what was named first for it: a confusion table. Infants also come apart."""

    def counts(label: str, rows: list[Row]) -> list[object]:
        named = [row["patterns"].split(", ") if row.get("patterns") else ["none"] for row in rows]
        right = (sum(any(n == label or n.startswith(f"{label}_") for n in each[:k]) for each in named) for k in (1, 2))
        infants = [row.get("verdict") == "atypical" for row in rows if row.get("age") == "infant"]
        firsts = ", ".join(f"{name} {count}" for name, count in Counter(each[0] for each in named).most_common())
        return [label, len(rows), *right, firsts, f"{sum(infants)} of {len(infants)}" if infants else ""]

    body = [counts(label, rows) for label, rows in grouped(ears, "label").items() if label not in ("normal", "unknown")]
    header = ["Patterns of", "Count", "Named first", "In the first two", "First pattern", "Atypical infants"]
    yield from figure_table(header, body)


def agreement_tables(ears: list[Row]) -> Iterator[str]:
    """InnerEar's value less the corrected one. People correct what looks wrong, so this overstates the usual error."""
    body = []
    for name in QUANTITIES:
        pairs = ((row.get(f"{name}_automatic"), row.get(f"{name}_corrected")) for row in ears)
        if gaps := [one - other for one, other in pairs if one is not None and other is not None]:
            spread = 1.96 * np.std(gaps, ddof=1) if len(gaps) > 1 else np.nan
            limits = f"{np.mean(gaps) - spread:.2f} to {np.mean(gaps) + spread:.2f}" if len(gaps) > 1 else ""
            body.append([name, len(gaps), np.mean(gaps), np.mean(np.abs(gaps)), limits])
    yield from figure_table(["Corrected calipers", "Count", "Bias", "Mean error", "95% limits of agreement"], body)
