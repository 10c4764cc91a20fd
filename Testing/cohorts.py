"""Tiny scans, and what tests read from a batch's folder."""

import csv
import json
import zlib
from pathlib import Path

import numpy as np

import innerear
from innerear.catalogue.landmarks import HEAD
from innerear.records.review import Mark
from innerear.scan.images import write_image
from innerear.scan.volume import Volume
from innerear.storage.corrections import write_corrections

STORED = Path(__file__).parent / "format_1" / "result"
CORRECTION = {"nasion": (1.0, 2.0, 3.0)}


def tiny_scan(patient):
    """All patients share one geometry, as on one scanner."""
    rng = np.random.default_rng(zlib.crc32(patient.encode()))
    return Volume(rng.integers(0, 1500, (12, 12, 12), dtype=np.int16), np.eye(4))


def write_scan(path, patient):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_image(path, tiny_scan(patient).to_image())
    return path


def rows_of(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def statuses(out):
    return {row["case"]: row["status"] for row in rows_of(out)}


def done_anew(*arguments, **options):
    return [each.case for each in innerear.run_batch(*arguments, progress=None, **options) if not each.reused]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def correct(folder):
    review = {name: Mark().placed(CORRECTION.get(name)) for name in HEAD}
    return write_corrections(folder, {"head": review})[0]


def corrections_used(folder):
    return {name: tuple(point) for name, point in json.loads(innerear.load_result(folder).versions["used"]).items()}
