"""Where the time of one analysis goes."""

import time
from pathlib import Path

import innerear

SEARCHES = ("Head search", "Ear searches")
WHOLE = "`innerear.analyze`, after the imports"


def time_stages(scan: Path, out: Path, device: str) -> dict[str, float]:
    """The seconds of each stage, as the pipeline reports them, and of the whole."""
    began = time.perf_counter()
    result = innerear.analyze(scan, out, device=device, overwrite=True, progress=None)
    whole = time.perf_counter() - began
    if result.ears["right"].status != "scored":
        raise RuntimeError(f"The benchmark's scan was not scored: {result.ears['right'].reason}")
    return result.timings | {WHOLE: whole}
