"""Keeps a contender waiting in its own process, so that rounds can be interleaved."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from spanreader.errors import UserError
from spanreader.experiments.benchmark.contenders import Tasks


class Contender:
    def __init__(self, name: str, make: Callable[[], Tasks]) -> None:
        self.name = name
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, make), daemon=True)
        self._process.start()
        theirs.close()
        self.rates: dict[str, list[float]] = {}  # work a second, for each task and round
        self.peak_bytes = 0

    def await_warm_up(self) -> None:
        self.rates = {task: [] for task in self._receive()}

    def time_round(self, task: str) -> None:
        if task in self.rates:
            work, seconds = self.perform(task)
            self.rates[task].append(work / seconds)

    def perform(self, task: str) -> tuple[float, float]:
        """What the task returned, and the seconds that it took."""
        self._pipe.send(task)
        work, seconds, self.peak_bytes = self._receive()
        return work, seconds

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _receive(self) -> list:
        try:
            return list(self._pipe.recv())
        except EOFError:
            raise UserError(f"The process of {self.name!r} died. See its output above.") from None


def _serve(pipe: Connection, make: Callable[[], Tasks]) -> None:
    tasks = make()
    for task in tasks.values():
        task()
    pipe.send(list(tasks))
    while name := pipe.recv():
        started = time.perf_counter()
        work = tasks[name]()
        pipe.send((work, time.perf_counter() - started, peak_bytes()))


def peak_bytes() -> int:
    if sys.platform == "linux":  # where `getrusage` would start from the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
