"""The rows of an evaluation from a finished batch, with its corrections. Nothing is analysed again."""

from pathlib import Path

from innerear import InputError, load_result
from innerear.catalogue.landmarks import SIDES

from .real import label_rows
from .trials import Row, ear_row

BATCH = "the batch"


def batch_rows(batch: Path, labels: Path | None, split: str | None) -> list[Row]:
    """One for each ear that `labels` lists; without that file, for each ear of the batch, as unlabelled.

    Args:
        batch: The output folder of `innerear batch`.
        labels: A CSV file that names cases as `summary.csv` does.
        split: If given, only the cases in this split.
    """
    if not batch.is_dir():
        raise InputError(f"{batch} is not a folder. Give the output folder of innerear batch.")
    cases = sorted(path.parent.name for path in batch.glob("*/result.json"))
    listed = label_rows(labels, split) if labels else [(case, SIDES, "unknown", "") for case in cases]
    if not {case for case, *_ in listed} & {*cases}:
        raise InputError(f"{batch} holds no result of these cases. Name them as its summary.csv does.")
    rows = {}
    for case, sides, label, patient in listed:
        result = load_result(batch / case, images=False) if case in cases else None
        for side in sides:
            own = ear_row(case, result, side) if result and side in result.ears else {"status": "without a result"}
            about = {"cohort": BATCH, "case": case, "patient": patient or case, "side": side, "label": label}
            rows[case, side] = about | own
    return list(rows.values())
