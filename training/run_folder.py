"""The folder of one run: its settings, checkpoints and history. See `docs/formats.md`."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from spanreader import storage
from spanreader.errors import UserError, option
from spanreader.inference.saved import FILE_NAME, SavedReader

log = logging.getLogger(__name__)

_FORMAT, _VERSION = "spanreader run", 2
_FIELDS = {
    "config": dict,
    "budget": dict,
    "data": dict,
    "parameters": int,
    "computed_on": str,
    "changes": list,
}
_LARGEST_WEIGHT = 1e15  # Its square is still finite in float32.

History = list[dict[str, float]]


@dataclass
class Progress:
    """The part of a checkpoint that is not arrays."""

    step: int = 0
    seconds: float = 0.0  # Time between a stop and a resume does not count.
    history: History = field(default_factory=list)
    recent_loss: float = 0.0  # This is the sum over the steps since the history's last row.


class RunFolder:
    def __init__(self, path: storage.PathLike) -> None:
        self.path = Path(path).expanduser()
        self.settings_file = self.path / "config.json"
        self.history_file = self.path / "history.json"
        self.reader_file = self.path / FILE_NAME
        self.curves_file = self.path / "curves.png"
        self.events_folder = self.path / "tensorboard"
        self._latest = self.path / "checkpoint.npz"
        self._previous = self.path / "checkpoint-previous.npz"

    def read_settings(self) -> dict[str, Any] | None:
        """None if no run has begun here."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"{self.path} is a file. Set {option('run_dir')} to a folder.")
        if not self.settings_file.exists():
            for file in (self.reader_file, self.history_file, self.curves_file, self._latest):
                if file.exists():
                    raise UserError(
                        f"{file} belongs to no run. Choose another {option('run_dir')}."
                    )
            return None
        settings = storage.read_json(self.settings_file)
        manifest = settings if isinstance(settings, dict) else {}
        storage.check_format(manifest, self.path, _FORMAT, _VERSION)
        wrong = [key for key, kind in _FIELDS.items() if not isinstance(manifest.get(key), kind)]
        if wrong := wrong or [key for key, x in manifest["data"].items() if not _is_source(x)]:
            raise UserError(f"{self.settings_file} lacks a valid {wrong[0]!r}. Restore it.")
        return manifest

    def has_reader(self) -> bool:
        """Whether its reader is there, and whole."""
        try:
            return SavedReader.read(self.reader_file) is not None
        except UserError:
            return False

    def has_history(self, history: History) -> bool:
        """Whether its file has these rows, and perhaps later ones."""
        try:
            return storage.read_json(self.history_file)[: len(history)] == history
        except (OSError, UserError, TypeError, KeyError):
            return False

    def write_settings(self, settings: Mapping[str, Any]) -> None:
        storage.write_json(self.settings_file, {"format": _FORMAT, "version": _VERSION, **settings})

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its process ends, however that happens."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock", blocking=False).acquire()
        except filelock.Timeout:
            raise UserError(
                f"Another process is training in {self.path}. Stop it, or choose another "
                f"{option('run_dir')}."
            ) from None
        with lock:
            storage.remove_partial_files(self.path)
            yield

    def save_checkpoint(self, progress: Progress, arrays: Mapping[str, np.ndarray]) -> None:
        if _has_diverged(arrays):
            raise FloatingPointError
        with storage.replacing(self._latest) as partial:
            storage.write_archive(partial, asdict(progress), arrays)
            if self._latest.exists():
                self._latest.replace(self._previous)

    def load_checkpoint(self, repair: bool) -> tuple[Progress, dict[str, np.ndarray]] | None:
        """With `repair`, a damaged latest one is removed, lest it displace the good one."""
        damaged = None
        for file in (self._latest, self._previous):
            try:
                manifest, arrays = storage.read_archive(file)
                if _has_diverged(arrays):
                    raise storage.DamagedFileError
            except FileNotFoundError:
                continue
            except storage.DamagedFileError:
                damaged = damaged or file
                continue
            if damaged:
                log.warning("%s is damaged. Resuming from the checkpoint before it.", damaged)
                if repair:
                    damaged.unlink()
            return Progress(**manifest), arrays
        if damaged:
            raise UserError(
                f"{damaged} is damaged, and there is no whole checkpoint before it. The reader "
                f"there still answers; train in another {option('run_dir')}."
            )
        return None


def _is_source(source: Any) -> bool:
    fields = [source.get("name"), source.get("sha256")] if isinstance(source, dict) else [None]
    return source is None or all(isinstance(field, str) for field in fields)


def _has_diverged(arrays: Mapping[str, np.ndarray]) -> bool:
    return not all(
        np.abs(array).max() < (_LARGEST_WEIGHT if name.startswith("weights/") else np.inf)
        for name, array in arrays.items()
    )


def kept_row(history: History) -> dict[str, float]:
    """The row whose weights are the run's reader. Format 1 marks none, and kept the best F1."""
    marked = [row for row in history if row.get("kept")]
    return marked[-1] if marked else max(history, key=lambda row: row["validation_f1"])


def load_history(run_dir: storage.PathLike) -> History:
    """A run's scores over time: one dict for each evaluation."""
    folder = RunFolder(run_dir)
    if folder.read_settings() is None or not folder.history_file.exists():
        raise UserError(f"{folder.path} has no history. Name a folder that train.py has filled.")
    return list(storage.read_json(folder.history_file))
