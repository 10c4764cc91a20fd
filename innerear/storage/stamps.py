"""`batch.json`: what a batch made a case's result from. It holds digests, so it shows no path and no patient."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from ..core.codec import decode, encode

STAMP = "batch.json"


@dataclass(frozen=True)
class Stamp:
    """0.1.0 wrote only the first four fields."""

    scan: str  # the input's key
    place: str  # its path
    files: str  # its files' sizes and times
    options: str  # with the model, the landmarks and InnerEar's version
    content: str | None = None  # its files' bytes
    size: int | None = None  # their total, in bytes
    visit: str | None = None  # its DICOM study
    scored: bool = True  # False after --roi-only
    # Copied from result.json, so that it shows when that file is lost or is another scan's.
    scan_digest: str | None = None
    written: list[str] = field(default_factory=list)


def read_stamp(folder: Path) -> Stamp | None:
    """None unless a batch wrote the folder."""
    try:
        return decode(Stamp, json.loads((folder / STAMP).read_bytes()))
    except (OSError, ValueError):
        return None


def write_stamp(draft: Path, stamp: Stamp) -> None:
    (draft / STAMP).write_text(json.dumps(encode(stamp), indent=1) + "\n", encoding="utf-8")
