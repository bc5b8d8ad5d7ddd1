"""Computes the passages' missing vectors in a thread of its own, while questions are answered."""

import atexit
import math
import threading
import time

import numpy as np
from tqdm import tqdm

from spanreader.documents.search.hits import titled_text
from spanreader.documents.search.index import PassageIndex
from spanreader.documents.search.models import SearchModels
from spanreader.documents.search.vectors import VectorStore
from spanreader.inference.parallel import in_parallel

_SAVE_SECONDS = 10  # the most work that a kill loses
_RETRY_SECONDS = 60  # after a failure to save, as on a full disk
_PASSAGES_A_THREAD = 16  # between two looks at the clock


class VectorWorker:
    def __init__(
        self, index: PassageIndex, store: VectorStore, models: SearchModels, threads: int
    ) -> None:
        self.waiting = 0  # passages that have no saved vector yet
        self.error: OSError | None = None
        self._index, self._store, self._models, self._threads = index, store, models, threads
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self._computed = 0  # since the last save
        self._failed_at = -math.inf

    def start(self) -> None:
        """Does nothing if no vector is missing, or if the thread is at work already."""
        if self._is_running() or time.monotonic() - self._failed_at < _RETRY_SECONDS:
            return
        self.error = None
        if len(self._missing()):
            self._thread = threading.Thread(target=self._work, daemon=True)
            atexit.register(self._stop)  # Ending the process inside ONNX Runtime would abort it.
            self._thread.start()

    def wait(self, seconds: float | None = None) -> None:
        deadline, total = (
            time.monotonic() + (math.inf if seconds is None else seconds),
            self.waiting,
        )
        label = "Preparing search by meaning"
        with tqdm(None, label, total, leave=False, unit=" passages", delay=1, disable=None) as bar:
            while self._thread and self._is_running() and time.monotonic() < deadline:
                self._thread.join(min(0.25, deadline - time.monotonic()))
                bar.update(max(0, total - self.waiting + self._computed - bar.n))

    def _is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _missing(self) -> np.ndarray:
        self._store.refresh()
        missing = self._store.missing(self._index.snapshot.keys())
        self.waiting, self._computed = len(missing), 0
        return missing

    def _work(self) -> None:
        try:
            while not self._stopping.is_set() and len(missing := self._missing()):
                # In a random order, two processes on one index seldom do the same work.
                self._compute_some(np.random.default_rng().permutation(np.unique(missing)))
        except FileNotFoundError:
            pass  # The index was deleted. The next update makes it again, and starts this again.
        except OSError as error:
            self.error, self._failed_at = error, time.monotonic()
        finally:
            atexit.unregister(self._stop)

    def _compute_some(self, keys: np.ndarray) -> None:
        vectors: dict[int, np.ndarray] = {}
        deadline, step = time.monotonic() + _SAVE_SECONDS, _PASSAGES_A_THREAD * self._threads
        for first in range(0, len(keys), step):
            if self._stopping.is_set() or self._index.files.were_altered():
                break
            hits = {x: self._index.snapshot.hit(x, "") for x in keys[first : first + step].tolist()}
            texts = {key: titled_text(hit.passage) for key, hit in hits.items() if hit}
            computed = in_parallel(self._models.embed, list(texts.values()), self._threads)
            vectors.update(zip(texts, computed, strict=True))
            self._computed = len(vectors)
            if time.monotonic() > deadline:
                break
        if vectors:
            self._store.add(list(vectors), list(vectors.values()))
        else:
            self._stopping.wait(1)  # for the update that mends the index
