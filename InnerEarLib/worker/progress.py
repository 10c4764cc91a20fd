"""How the worker tells Slicer of its progress: as lines of JSON on its standard output."""

import json
from typing import Any

PREFIX = "InnerEar: "  # tells these lines from what libraries print


def report(**fields: Any) -> None:
    """Sets fields of the panels' `jobs.Status`."""
    print(f"\n{PREFIX}{json.dumps(fields)}", flush=True)


def report_stage(stage: str, done: float) -> None:
    report(stage=stage, done=done)
