"""Times each way of calling InnerEar, as a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import innerear
from innerear.scan.read import read_scan

WORKER = Path(innerear.__file__).parents[1] / "InnerEarLib" / "worker" / "main.py"  # the wheel does not have it
COMMAND = (sys.executable, "-m", "innerear")
# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def time_help() -> float:
    return _seconds(*COMMAND, "--help")


def time_fronts(scan: Path, out: Path, device: str) -> dict[str, float]:
    call = "import sys, innerear; innerear.analyze(*sys.argv[1:3], device=sys.argv[3], overwrite=True)"
    return {
        "`innerear analyze`, whole process": _seconds(*_analyze(scan, out, device)),
        "A Python script, whole process": _seconds(sys.executable, "-c", call, scan, out, device),
        **(_time_worker(scan, out, device) if WORKER.exists() else {}),
    }


def peak_gigabytes(scan: Path, out: Path, device: str) -> float:
    if sys.platform == "win32":
        return np.nan
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *_analyze(scan, out, device)]))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def scans_per_hour(scan: Path, out: Path, device: str, count: int) -> float:
    """With one job for each core, and their start."""
    listed, jobs = out.with_suffix(".csv"), str(os.cpu_count() or 1)
    listed.write_text("case,scan\n" + "".join(f'case{n},"{scan}"\n' for n in range(count)), encoding="utf-8")
    return (
        3600 * count / _seconds(*COMMAND, "batch", listed, "-o", out, "--overwrite", "--jobs", jobs, "--device", device)
    )


def _analyze(scan: Path, out: Path, device: str) -> tuple[str | Path, ...]:
    return *COMMAND, "analyze", scan, "-o", out, "--overwrite", "--device", device


def _time_worker(scan: Path, out: Path, device: str) -> dict[str, float]:
    """With handing the voxels over, as the panel does."""
    sys.path.append(str(WORKER.parents[2]))
    from InnerEarLib.worker import main, scan_file

    volume, seconds = read_scan(scan), {}
    job = {"task": "analyze", "arguments": {"out": None, "model": None, "device": device, "corrections": {}}}
    with subprocess.Popen([sys.executable, WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        assert worker.stdin and worker.stdout
        for press in ("first", "second"):
            with tempfile.TemporaryDirectory(dir=out.parent) as folder:
                (Path(folder) / main.JOB).write_text(json.dumps(job), encoding="utf-8")
                began = time.perf_counter()
                scan_file.write(Path(folder), volume)
                print(json.dumps(folder), file=worker.stdin, flush=True)
                next(line for line in worker.stdout if '"ended"' in line)
                seconds[f"Slicer's worker, {press} scan"] = time.perf_counter() - began
                if error := json.loads((Path(folder) / main.ANSWER).read_bytes()).get("error"):
                    raise RuntimeError(error)
    return seconds


def _seconds(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began
