"""Runs one job after another. Each line of its input names a job's folder, as JSON."""

import importlib
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

JOB, ANSWER = "job.json", "answer.json"  # in a job's folder


def stop_without(job: Path, is_done: threading.Event) -> None:
    """Ends this process and its children if the job file is deleted before the job is done.

    Slicer can kill only the launcher that started this process, which would leave it running.
    """
    while job.exists():
        is_done.wait(0.05)
        if is_done.is_set():
            return
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/F", "/T", "/PID", str(os.getpid())], creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


def run_job(folder: Path) -> None:
    is_done = threading.Event()
    guard = threading.Thread(target=stop_without, args=[folder / JOB, is_done], daemon=True)
    guard.start()
    job = json.loads((folder / JOB).read_bytes())
    importlib.invalidate_caches()  # PyTorch may have been installed since the last job

    from innerear.core.errors import InputError
    from InnerEarLib.worker import tasks

    try:
        answer = {"value": getattr(tasks, job["task"])(folder, **job["arguments"])}
    except InputError as error:
        answer = {"error": str(error)}
    (folder / ANSWER).write_text(json.dumps(answer, default=str), encoding="utf-8")
    is_done.set()
    guard.join()


def main() -> None:
    from innerear.core.startup import release_memory, tune_process
    from InnerEarLib.worker.progress import report

    if sys.platform != "win32":
        os.setpgid(0, 0)
    tune_process()
    for line in sys.stdin:
        run_job(Path(json.loads(line)))
        report(ended=True)
        release_memory()


if __name__ == "__main__":
    # Slicer's module paths do not reach its child processes.
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    main()
