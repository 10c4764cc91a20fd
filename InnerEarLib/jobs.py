"""Runs a task in the worker process, so that Slicer stays responsive. Both panels show the one job that runs."""

import json
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from innerear.core.errors import InputError

from .process import Worker
from .watcher import watcher
from .worker import main as worker


class CancelledError(InputError):
    pass


@dataclass
class Status:
    """What both panels show of the running job, or of the last action."""

    job: "Job | None" = None
    stage: str = ""
    done: float = 0.0
    device: str = ""
    message: str = ""  # how the last action ended
    failed: bool = False

    def show(self, message: str, failed: bool = False) -> None:
        self.message, self.failed = message, failed
        watcher().notify()


status = Status()


def show_error(error: Exception) -> None:
    """Shows an error in the panels. An unexpected one also goes to the log, with its traceback."""
    if isinstance(error, InputError):
        status.show(str(error), failed=not isinstance(error, CancelledError))
    else:
        logging.error("InnerEar failed", exc_info=error)
        status.show(f"InnerEar failed: {error!r}. The details are in View > Error Log.", failed=True)


def cancel() -> None:
    if status.job:
        status.job.cancel()


def check_idle() -> None:
    if status.job:
        raise InputError("InnerEar is still working. Wait for it, or press Cancel.")


class Job[Value]:
    """Put any input in `folder`, then call `start`. Closing the scene, or deleting `scan`, cancels it."""

    def __init__(self, scan: slicer.vtkMRMLScalarVolumeNode | None = None) -> None:
        check_idle()
        self.scan = scan
        # Readable by this user alone, as a patient's scan should be. Files moved out of it would stay so on Windows.
        self._temporary = tempfile.TemporaryDirectory(prefix="InnerEar-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        self._callbacks: list[Callable[[Value], object]] = []
        self._error: Exception | None = None

    def start(self, stage: str, task: str, arguments: dict[str, Any], finish: Callable[[Any], Value]) -> "Job[Value]":
        """Starts the worker and returns at once.

        Args:
            stage: What the panels say until the worker reports its progress.
            task: The name of a function in `worker/tasks.py`.
            arguments: That function's keyword arguments, as JSON values or paths.
            finish: Turns the task's answer into the job's value. It runs in Slicer, while `folder` still exists.
        """
        self._finish = finish
        job = {"task": task, "arguments": arguments}
        (self.folder / worker.JOB).write_text(json.dumps(job, default=str), encoding="utf-8")
        status.job, status.stage, status.done = self, stage, 0.0
        status.show("")
        watcher().cancel_on_close(self.scan, self.cancel)
        try:
            self._worker = Worker.give(self.folder, self._reported)
        except InputError as error:
            self._end(error)
        return self

    def then(self, callback: Callable[[Value], object]) -> "Job[Value]":
        """Calls `callback` with the job's value if it succeeds. The callback may start another job."""
        self._callbacks.append(callback)
        return self

    def wait(self) -> Value:
        """Returns the job's value, or raises its error. Slicer stays responsive meanwhile."""
        while status.job is self:
            self._worker.poll(20)
            slicer.app.processEvents()
        if self._error:
            raise self._error
        return self._value

    def cancel(self) -> None:
        if status.job is self:
            self._error = CancelledError("Cancelled.")
            (self.folder / worker.JOB).unlink()
            self._worker.stop()
            self._end(self._error)

    def _reported(self, fields: dict[str, object]) -> None:
        if "ended" not in fields:
            vars(status).update(fields)
            return watcher().notify()
        try:
            self._value = self._finish(self._answer())
        except Exception as error:
            self._end(error)
        else:
            self._end(None)

    def _answer(self) -> Any:
        if not (self.folder / worker.ANSWER).exists():
            logging.error("InnerEar's worker stopped:\n%s", "\n".join(self._worker.log))
            cause = self._worker.log[-1] if self._worker.log else "It may have run out of memory"
            raise InputError(f"The work stopped unexpectedly. {cause}. The details are in View > Error Log.")
        answer = json.loads((self.folder / worker.ANSWER).read_bytes())
        if "error" in answer:
            raise InputError(answer["error"])
        return answer["value"]

    def _end(self, error: Exception | None) -> None:
        self._error, status.job = error, None
        watcher().cancel_on_close(None, None)
        self._temporary.cleanup()
        try:
            for callback in [] if error else self._callbacks:
                callback(self._value)
        except Exception as failure:
            error = failure
        if error:
            show_error(error)
        watcher().notify()
