"""Writes a run's reader as one slim file: float16 weights, and as many words as you choose.

  spanreader export --run_dir=runs/fast_reader --output=slim.npz --words=50000

Words that are left out become unknown, so score the result with evaluate.py --run_dir=slim.npz.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spanreader.command import Command
from spanreader.errors import UserError
from spanreader.inference.saved import SavedReader, find_reader
from spanreader.preprocessing.vocabulary import RESERVED

log = logging.getLogger(__name__)


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Export", "run_dir", str, "A run folder or saved reader.")
    command.flag("Export", "output", str, "The file to write.")
    command.flag("Export", "words", int, "Keep the first, most frequent, words. Unset: all.")
    return command


def slim(saved: SavedReader, count: int | None) -> SavedReader:
    words = saved.words[:count]
    weights = {name: _halved(array) for name, array in saved.weights.items()}
    return SavedReader(saved.config, words, saved.vectors[: RESERVED + len(words)], weights)


def _halved(array: np.ndarray) -> np.ndarray:
    """Batch norm's variances can pass the largest float16."""
    return array.astype(np.float16) if np.abs(array).max() <= np.finfo(np.float16).max else array


def export(command: Command) -> None:
    flags = command.flags
    if flags.run_dir is None or flags.output is None:
        raise UserError("Give both --run_dir and --output.")
    if flags.words is not None and flags.words < 1:
        raise UserError(f"--words must be at least 1, not {flags.words}.")
    flags["run_dir"].value = str(find_reader(flags.run_dir))
    command.check_outputs(["output"], ["run_dir"])
    whole, output = SavedReader.read(flags.run_dir), Path(flags.output).expanduser()
    kept = slim(whole, flags.words)
    kept.write(output)
    counts = f"{len(kept.words):,} of {len(whole.words):,} words"
    log.info("Wrote %s: %s, %.1f MB.", output, counts, output.stat().st_size / 1e6)


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: export(command), arguments)
