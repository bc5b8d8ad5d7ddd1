"""The passages' vectors, kept by the passages' keys in small checked files that never change."""

import contextlib
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spanreader import storage

# The vectors' signs choose this many, which are then compared exactly. Signs take a sixteenth of
# the memory, so that the time of a search hardly grows with the folder.
SHORTLIST = 2000


class _Part(NamedTuple):
    keys: np.ndarray  # (passages,)
    vectors: np.ndarray  # (passages, width), float16
    signs: np.ndarray  # (passages, width / 64), as bits
    embedder: str


class _Table(NamedTuple):
    """Every part's rows, with each key once."""

    keys: np.ndarray
    signs: np.ndarray  # (width / 64, passages)
    vectors: list[np.ndarray]  # views of the parts' rows


class VectorStore:
    """Several threads and processes may use one folder. A damaged file is deleted and made anew."""

    def __init__(self, folder: Path, embedder: str | None) -> None:
        """Without an embedder, the store serves only to delete the vectors of deleted passages."""
        self._folder, self._embedder = folder, embedder
        self._parts: dict[Path, _Part] = {}
        self._table: _Table | None = None
        self._lock = threading.Lock()

    def refresh(self) -> bool:
        """Follows the folder's files, and tells whether any came or went."""
        with self._lock:
            before, paths = set(self._parts), self._folder.glob("[!.]*.npz")
            parts = {path: self._parts.get(path) or self._read(path) for path in sorted(paths)}
            self._parts = {path: part for path, part in parts.items() if part}
            if changed := before != set(self._parts):
                self._table = None
            return changed

    def _read(self, path: Path) -> _Part | None:
        try:
            manifest, arrays = storage.read_archive(path)
            if self._embedder in (None, manifest["embedder"]):
                vectors = arrays["vectors"]
                return _Part(arrays["keys"], vectors, _signs(vectors), manifest["embedder"])
        except (FileNotFoundError, storage.DamagedFileError, KeyError):
            pass
        path.unlink(missing_ok=True)
        return None

    def missing(self, keys: np.ndarray) -> np.ndarray:
        stored = [part.keys for part in self._parts.values()]
        return keys[~np.isin(keys, np.concatenate([keys[:0], *stored]))]

    def add(self, keys: Sequence[int], vectors: Sequence[np.ndarray]) -> None:
        self._write(self._embedder, np.array(keys, np.int64), np.array(vectors, np.float16))
        self.refresh()

    def keep_only(self, keys: np.ndarray) -> None:
        """Erases every other vector, because a passage can be guessed from its vector."""
        parts = self._parts
        stored = np.concatenate([keys[:0], *(part.keys for part in parts.values())])
        if not len(unwanted := stored[~np.isin(stored, keys)]):
            return
        for path, part in parts.items():
            if (kept := ~np.isin(part.keys, unwanted)).all():
                continue
            if kept.any():
                self._write(part.embedder, part.keys[kept], part.vectors[kept])
            path.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            storage.remove_partial_files(self._folder)  # If one is being written, it is made again.
        self.refresh()

    def _write(self, embedder: str | None, keys: np.ndarray, vectors: np.ndarray) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        path = self._folder / f"{uuid.uuid4().hex}.npz"
        storage.write_archive(path, {"embedder": embedder}, {"keys": keys, "vectors": vectors})

    def nearest(self, vector: np.ndarray, count: int, among: np.ndarray | None = None) -> list[int]:
        """The keys of the vectors with the highest cosines, highest first."""
        if (table := self._current_table()) is None:
            return []
        rows = np.arange(len(table.keys))
        rows = rows if among is None else rows[np.isin(table.keys, among)]
        if len(rows) > (most := max(SHORTLIST, count)):
            differing = np.bitwise_count(table.signs ^ _signs(vector[None]).T).sum(0, np.uint16)
            rows = rows[np.argpartition(differing[rows], most)[:most]]
        vectors = np.array([table.vectors[row] for row in rows.tolist()], np.float32)
        cosines = vectors.reshape(-1, len(vector)) @ vector
        return table.keys[rows[np.argsort(-cosines, kind="stable")[:count]]].tolist()

    def _current_table(self) -> _Table | None:
        with self._lock:
            if self._table is None and (parts := self._parts.values()):
                keys, rows = np.unique(np.concatenate([x.keys for x in parts]), return_index=True)
                signs = np.concatenate([part.signs for part in parts])[rows].T.copy()
                vectors = [vector for part in parts for vector in part.vectors]
                self._table = _Table(keys, signs, [vectors[row] for row in rows.tolist()])
            return self._table


def _signs(vectors: np.ndarray) -> np.ndarray:
    bits = np.pad(np.signbit(vectors), [(0, 0), (0, -vectors.shape[1] % 64)])
    return np.packbits(bits, axis=1).view(np.uint64)
