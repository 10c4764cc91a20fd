"""The worker's process. It stays after a job, so that the next need not load PyTorch and the models again."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import qt
import slicer

from innerear.core.errors import InputError

from .worker import main
from .worker.progress import PREFIX

IDLE_TIMEOUT = 15 * 60_000  # ms after which it ends, and gives its memory back
STOP_TIMEOUT = 3000  # ms for a worker to stop itself


class Worker:
    current: "Worker | None" = None

    def __init__(self) -> None:
        self.log: list[str] = []  # what it printed during this job, apart from its reports
        self._on_report: Callable[[dict[str, object]], None] | None = None
        self._unread = b""
        self._idle = qt.QTimer()
        self._idle.setSingleShot(True)
        self._idle.connect("timeout()", self.stop)
        self._process = qt.QProcess(slicer.app)
        self._process.setProcessChannelMode(qt.QProcess.MergedChannels)
        self._process.connect("readyReadStandardOutput()", self._read)
        self._process.connect("finished(int,QProcess::ExitStatus)", self._exited)
        slicer.app.connect("aboutToQuit()", self.stop)
        self._process.start(shutil.which("PythonSlicer") or "PythonSlicer", [main.__file__])
        if not self._process.waitForStarted():
            raise InputError("Slicer's Python, PythonSlicer, did not start. Reinstall 3D Slicer.")

    @classmethod
    def give(cls, folder: Path, on_report: Callable[[dict[str, object]], None]) -> "Worker":
        """Starts the job in the folder. Its last report holds `ended`, also if the worker dies."""
        if cls.current:
            cls.current.poll(0)  # it may have died unnoticed
        cls.current = worker = cls.current or cls()
        worker.log, worker._on_report = [], on_report
        worker._idle.stop()
        worker._process.write(f"{json.dumps(str(folder))}\n".encode())
        worker._process.waitForBytesWritten(STOP_TIMEOUT)
        return worker

    def poll(self, milliseconds: int) -> None:
        self._process.waitForReadyRead(milliseconds)

    def stop(self) -> None:
        """An idle worker ends when its input does; a busy one when its job file is gone."""
        if Worker.current is not self:
            return
        Worker.current, self._on_report = None, None
        self._process.closeWriteChannel()
        if not self._process.waitForFinished(STOP_TIMEOUT):
            self._process.kill()
            self._process.waitForFinished(STOP_TIMEOUT)

    def _read(self) -> None:
        *lines, self._unread = (self._unread + self._process.readAllStandardOutput().data()).split(b"\n")
        for line in (line.decode(errors="replace").strip() for line in lines):
            if line.startswith(PREFIX):
                self._report(json.loads(line.removeprefix(PREFIX)))
            elif line:
                self.log.append(line)

    def _exited(self) -> None:
        if Worker.current is self:
            Worker.current = None
        self._read()
        self._report({"ended": True})
        self._process.deleteLater()

    def _report(self, fields: dict[str, object]) -> None:
        on_report = self._on_report
        if "ended" in fields:
            self._on_report = None
            self._idle.start(IDLE_TIMEOUT)
        if on_report:
            on_report(fields)
