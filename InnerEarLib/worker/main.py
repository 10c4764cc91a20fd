"""Runs the job in the folder that is its argument, and stops when the job file is taken away."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

JOB, ANSWER = "job.json", "answer.json"


def stop_without(job: Path) -> None:
    """Ends this process and its children once the job file is deleted.

    Slicer can kill only the launcher that started this process, which would leave it running.
    """
    while job.exists():
        time.sleep(0.05)
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/F", "/T", "/PID", str(os.getpid())], creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


def main(folder: Path) -> None:
    if sys.platform != "win32":
        os.setpgid(0, 0)
    threading.Thread(target=stop_without, args=[folder / JOB], daemon=True).start()
    job = json.loads((folder / JOB).read_bytes())

    from innerear.core.errors import InputError
    from innerear.core.startup import tune_process

    tune_process()
    from InnerEarLib.worker import tasks

    try:
        answer = {"value": getattr(tasks, job["task"])(folder, **job["arguments"])}
    except InputError as error:
        answer = {"error": str(error)}
    (folder / ANSWER).write_text(json.dumps(answer, default=str), encoding="utf-8")


if __name__ == "__main__":
    # Slicer's module paths do not reach its child processes.
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    main(Path(sys.argv[1]))
