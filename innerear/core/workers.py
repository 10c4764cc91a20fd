"""Runs one function over many tasks in other processes, so that a crash costs only the task that caused it."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from typing import Any

from .errors import InputError
from .startup import tune_process

CONNECT_TIMEOUT = 20  # seconds
# multiprocessing would run the caller's script again in each worker, and leave workers behind after a kill.
_START = "import sys; sys.path[:] = sys.argv[1:]; from innerear.core.workers import serve; serve()"


def run_locally[Task, Answer](
    function: Callable[[Task], Answer], tasks: Sequence[Task], jobs: int
) -> Generator[tuple[Task, Answer | None], None, None]:
    """Yields each task with its answer as it finishes; None if its worker died.

    Args:
        function: Importable by name, as the workers unpickle it.
        tasks: Its arguments, one for each call.
        jobs: How many workers to start. They share the cores.
    """
    waiting = iter(tasks)
    workers = [Worker(threads=max(1, (os.cpu_count() or 1) // jobs)) for _ in range(jobs)]
    running: dict[Future[Answer | None], tuple[Worker, Task]] = {}

    def give_work(worker: Worker) -> None:
        for task in islice(waiting, 1):
            running[threads.submit(worker.start().call, function, task)] = worker, task

    with ThreadPoolExecutor(jobs) as threads:
        try:
            for worker in workers:
                give_work(worker)
            while running:
                finished = wait(running, return_when=FIRST_COMPLETED).done.pop()
                worker, task = running.pop(finished)
                give_work(worker)
                yield task, finished.result()
        finally:
            for worker in workers:
                worker.stop()


class Worker:
    """A process that runs one function call after another."""

    def __init__(self, threads: int) -> None:
        self._environment = {"OMP_NUM_THREADS": str(threads), **os.environ}
        self._process: Any = None

    def start(self) -> "Worker":
        if self._process is None or self._process.poll() is not None:
            self.stop()
            command = [sys.executable, "-c", _START, *sys.path]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self._environment)
        return self

    def call[Task, Answer](self, function: Callable[[Task], Answer], task: Task) -> Answer | None:
        try:
            pickle.dump((function, task), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop()
            return None

    def stop(self) -> None:
        if self._process is not None:
            with suppress(OSError), self._process:
                self._process.kill()


def serve() -> None:
    """The main loop of a local worker. It ends when its parent does, which closes the pipes."""
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    with suppress(EOFError, BrokenPipeError), answers:
        while True:
            function, task = pickle.load(sys.stdin.buffer)
            pickle.dump(function(task), answers, protocol=5)  # it sends arrays without a copy
            answers.flush()


def run_on_cluster[Task, Answer](
    function: Callable[[Task], Answer], tasks: Sequence[Task], scheduler: str
) -> Generator[tuple[Task, Answer | None], None, None]:
    """Like `run_locally`, on the Dask cluster at the address `scheduler`. A dead worker's task is tried on others."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In InnerEar\'s folder, run: pip install ".[cluster]"') from error
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error

    waiting = iter(tasks)
    running: dict[Any, Task] = {}
    finishing = as_completed(loop=client.loop)

    def give_work() -> None:
        """Only enough to keep the cluster busy, so that answers do not pile up in its memory."""
        room = 2 * max(1, sum(client.nthreads().values())) - len(running)
        for task in islice(waiting, max(0, room)):
            future = client.submit(function, task, pure=False)
            running[future] = task
            finishing.add(future)

    with client:
        try:
            give_work()
            for finished in finishing:
                try:
                    answer = finished.result()
                except KilledWorker:
                    answer = None
                yield running.pop(finished), answer
                give_work()
        except Exception as error:
            raise InputError(
                f"The cluster at {scheduler} failed with {type(error).__name__}. Check that it is running and that its "
                "workers have this version of InnerEar, then run the same command again."
            ) from error
