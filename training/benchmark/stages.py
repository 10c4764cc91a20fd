"""Where the time of one analysis goes."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from innerear import analysis, assessment, pipeline
from innerear.anatomy.survey import Survey
from innerear.anomaly import examination
from innerear.scan import quality, read

SEARCHES = ("Head search", "Ear searches")
WHOLE = "`innerear.analyze`, after the imports"
# Each stage is the time in these functions, less that in other stages' functions.
STAGES: dict[str, list[tuple[Any, str]]] = {
    "Loading the models": [(analysis, "load_bundle")],
    "Reading": [(analysis, "open_scan"), (read, "read_stack"), (read, "read_image"), (pipeline, "to_hounsfield")],
    SEARCHES[0]: [(pipeline, "locate_head")],
    "ROIs and scan checks": [(pipeline, "_locate_ear"), (quality, "resolution_at"), (quality, "why_unscorable")],
    SEARCHES[1]: [(assessment, "ear_pyramid"), (examination, "find_ear")],
    "Autoencoder and scores": [(pipeline, "assess")],
    "Segmentation and measurements": [(assessment, "segment"), (Survey, "of")],
    "Report and files": [(analysis, "write_result")],
}


def time_stages(scan: Path, out: Path, device: str) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    running = [""]

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            running.append(stage)
            began = time.perf_counter()
            value = function(*arguments, **options)
            spent = time.perf_counter() - began
            seconds[running.pop()] += spent
            seconds[running[-1]] -= spent
            return value

        return call

    with ExitStack() as patches:
        for stage, places in STAGES.items():
            for owner, name in places:
                patches.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
        began = time.perf_counter()
        result = analysis.analyze(scan, out, device=device, overwrite=True, progress=None)
        whole = time.perf_counter() - began
    if result.ears["right"].status != "scored":
        raise RuntimeError(f"The benchmark's scan was not scored: {result.ears['right'].reason}")
    return {stage: seconds[stage] for stage in STAGES} | {WHOLE: whole}
