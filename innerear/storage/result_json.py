"""The text of `result.json`: a result, and what its folder holds."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.codec import decode, encode
from ..core.errors import InputError
from ..records.result import WORK_UP, Result

FORMAT = 2


@dataclass(frozen=True)
class Contents:
    """What a result says about its folder."""

    files: list[str]  # all that were written with it, relative to the folder
    segments: dict[str, dict[str, int]] = field(default_factory=dict)  # label values, by file and segment ID
    scan_digest: str | None = None  # of the scan's voxels and geometry


def to_text(result: Result, contents: Contents) -> str:
    return json.dumps({"format": FORMAT, **encode(contents), **encode(result)}, indent=1, allow_nan=False) + "\n"


def from_text(text: str) -> tuple[Result, Contents]:
    """Reads any format up to ours. Raises `ValueError` for text that is no result."""
    stored = decode(dict[str, Any], json.loads(text))
    if (version := decode(int, stored.get("format"))) > FORMAT:
        raise InputError(f"The result has format {version}. Upgrade InnerEar to open it.")
    result = decode(Result, stored)
    if version > 1:
        return result, decode(Contents, stored)
    lacking = dict.fromkeys(WORK_UP, "This result is from a release that did not work it out.")
    ears = {side: replace(ear, not_assessed=lacking) for side, ear in result.ears.items()}
    return replace(result, ears=ears), _contents_of_format_1(result)


def is_cut_short(text: str) -> bool:
    """Whether text that cannot be read begins as every result does."""
    return text.replace("\r", "").startswith('{\n "format": ')


def _contents_of_format_1(result: Result) -> Contents:
    """What 0.1.0 wrote for such a result. The tight and large crops are listed, although few results have them."""
    files = ["head.mrk.json"] if result.head else []
    files += ["landmark_sets.mrk.json"] if result.landmark_sets else []
    files += ["report.html"] if any(ear.status != "located" for ear in result.ears.values()) else []
    segments = {}
    for side, ear in result.ears.items():
        if ear.boxes:
            files += [f"{side}/{name}" for name in ("roi.mrk.json", "roi.nrrd", "roi_tight.nrrd", "roi_large.nrrd")]
        if ear.status == "scored":
            files += [f"{side}/{name}" for name in ("landmarks.mrk.json", "heatmap.nrrd", "labyrinth.seg.nrrd")]
            segments[f"{side}/labyrinth.seg.nrrd"] = {"cochlea": 1, "vestibule": 2}
    return Contents(files, segments)
