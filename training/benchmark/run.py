"""Runs the benchmark, and prints its tables as Markdown."""

import os
import platform
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from innerear.networks.devices import choose_device

from ..evaluation.markdown import markdown_table
from ..settings.presets import SHIPPED_RECIPE
from ..trainers.precision import uses_bfloat16
from . import fronts, reference
from .scans import TITLES, write_scans
from .stages import SEARCHES, time_stages
from .trainers import time_trainers

BATCHES = {"One ear": 20, "512 x 512 x 300": 20, "1024 x 1024 x 750": 4}  # scans


def benchmark(*, scans: Sequence[str] | None, repeats: int, trainers: bool, device: str) -> None:
    """The options are those of `innerear-train benchmark`."""
    chosen = choose_device(device)
    hardware = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else platform.machine()
    precision = "bfloat16" if uses_bfloat16(chosen) else "float32"
    print(f"{hardware}, {os.cpu_count()} cores, torch {torch.__version__}; training in {precision}\n")
    with tempfile.TemporaryDirectory(prefix="innerear-benchmark-") as folder:
        if names := [name for name in TITLES if scans is None or name in scans]:
            _analyses(names, repeats, Path(folder), chosen)
        if trainers:
            _trainers(Path(folder), chosen)


def _analyses(names: Sequence[str], repeats: int, folder: Path, device: torch.device) -> None:
    _say("Simulating the scans")
    columns, published = {}, reference.search_seconds(device)
    for title, scan in write_scans(names, folder).items():
        _say(f"Timing: {title}")
        out = folder / "out"
        seconds = _medians(partial(time_stages, scan, out, device.type), repeats)
        seconds |= _medians(partial(fronts.time_fronts, scan, out, device.type), repeats)
        searches = sum(seconds[name] for name in SEARCHES)
        per_hour = fronts.scans_per_hour(scan, folder / f"batch {title}", device.type, BATCHES[title])
        columns[title] = {f"{name}, s": f"{value:.2f}" for name, value in seconds.items()} | {
            "Peak memory of `innerear analyze`, GB": f"{fronts.peak_gigabytes(scan, out, device.type):.1f}",
            "`innerear batch`, scans per hour": f"{per_hour:,.0f}",
            "Searches: times as fast as the reference": "" if title == TITLES["ear"] else f"{published / searches:.0f}",
        }
    rows = [[name, *(column[name] for column in columns.values())] for name in next(iter(columns.values()))]
    _print_table(["", *columns], rows)
    print(f"The reference's searches for one head: {published:.0f} s")
    print(f"`innerear --help`: {np.median([fronts.time_help() for _ in range(repeats)]):.2f} s\n")


def _trainers(folder: Path, device: torch.device) -> None:
    _say("Timing the trainers")
    paces, published = time_trainers(SHIPPED_RECIPE, folder, device), reference.states_per_second(device)
    rows = [[name, f"{pace.per_second:,.1f} {pace.unit}", f"{pace.minutes:.0f}"] for name, pace in paces.items()]
    total = ["All", "", f"{sum(pace.minutes for pace in paces.values()):.0f}"]
    _print_table(["", "Per second", "Minutes for `--preset shipped`, projected"], [*rows, total])
    ratio = paces["Head agents"].per_second / published
    print(f"The reference trains on {published:.0f} states per second; the head agents on {ratio:.0f} times as many")


def _medians(measure: Callable[[], dict[str, float]], repeats: int) -> dict[str, float]:
    runs = [measure() for _ in range(repeats)]
    return {name: float(np.median([run[name] for run in runs])) for name in runs[0]}


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(markdown_table(header, [[cell.replace("nan", "not measured") for cell in row] for row in rows]), end="\n\n")


def _say(stage: str) -> None:
    print(stage, file=sys.stderr, flush=True)
