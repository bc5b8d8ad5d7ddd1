"""Where jobs run: in this process, or side by side in workers that each import Keras once."""

import contextlib
import logging
import logging.handlers
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from tqdm import tqdm

from spanreader import runtime
from spanreader.errors import UserError, naming_flags, option
from spanreader.experiments.study.job import Job
from spanreader.extras import requiring_extra

log = logging.getLogger(__name__)

LOG_FILE = "log.txt"
Outcome = tuple[str | None, list[str]]  # why the job failed, and warnings that are not yet shown


def start_here(job: Job) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    future.set_result((_attempt(job), []))
    return future


class Workers(contextlib.AbstractContextManager):
    """Each has a pool to itself, so that one that crashes takes no other's run with it."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pools: dict[Future[Outcome], Any] = {}  # by the last job of each
        self._earlier_threads = set(threading.enumerate())

    def start(self, job: Job) -> Future[Outcome]:
        idle = next((x for x in self._pools if x.done() and not x.exception()), None)
        pool = self._pools.pop(idle) if idle else self._new_pool()
        future: Future[Outcome] = pool.submit(_attempt_with_log, job)
        self._pools[future] = pool
        return future

    def _new_pool(self) -> Any:
        with requiring_extra("training", "Running side by side"):
            import loky

        return loky.ProcessPoolExecutor(
            1,
            initializer=_set_up,
            initargs=(self._threads, os.getpid()),
            env={"OMP_NUM_THREADS": str(self._threads)},
        )

    def __exit__(self, *_: object) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)  # a run resumes from its last checkpoint
        # A queue's thread frees its semaphores. Cut off by the exit, it would be said to leak them.
        for thread in set(threading.enumerate()) - self._earlier_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=5)


def outcome(future: Future[Outcome]) -> Outcome:
    if error := future.exception():
        remedy = f"If memory ran out, lower {option('jobs')}."
        return f"Its process died ({type(error).__name__}). {remedy}", []
    return future.result()


def _set_up(threads: int, parent: int) -> None:
    def end_with_parent() -> None:
        """An orphan would keep its run locked against the command that resumes it."""
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=end_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    runtime.as_script(threads)


def _attempt(job: Job) -> str | None:
    try:
        with naming_flags(False):  # A run's settings are keys of the study file.
            job()
    except (UserError, OSError) as error:
        return str(error)
    except Exception as error:  # as from a user's own layer
        log.info("%s failed.", job.name, exc_info=True)
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return None


def _attempt_with_log(job: Job) -> Outcome:
    with _logging_to(job) as warnings:
        return _attempt(job), list(map(logging.LogRecord.getMessage, warnings))


@contextlib.contextmanager
def _logging_to(job: Job) -> Iterator[list[logging.LogRecord]]:
    """Yields the warnings. Several runs' progress bars cannot share a terminal."""
    job.run.path.mkdir(parents=True, exist_ok=True)
    warnings = logging.handlers.BufferingHandler(sys.maxsize)
    warnings.setLevel(logging.WARNING)
    with open(job.run.path / LOG_FILE, "a", 1, "utf-8") as file, contextlib.redirect_stderr(file):
        logger = logging.getLogger("spanreader")
        logger.handlers, logger.propagate = [logging.StreamHandler(file), warnings], False
        logger.setLevel(logging.INFO)
        yield warnings.buffer
