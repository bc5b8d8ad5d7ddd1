"""Writes a run's reader as one file: for ONNX Runtime, or slim for Keras.

  spanreader export --run_dir=runs/sos --output=reader.onnx
  spanreader export --run_dir=runs/sos --output=slim.npz --words=50000

An .onnx reader answers without TensorFlow. Any other name gets an archive with float16 weights.
--words and the int8 flags change answers, so score the result with evaluate.py --run_dir=FILE.
"""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spanreader import runtime
from spanreader.commands.base import Command
from spanreader.errors import UserError
from spanreader.inference.saved import SavedReader, files_of, find_reader, reporting_damage
from spanreader.models.stages import named_attention
from spanreader.preprocessing.vectors.vocabulary import RESERVED

log = logging.getLogger(__name__)


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Export", "run_dir", str, "A run folder or saved reader.")
    command.flag("Export", "attention_class", str, "module:Class, if its attention is your own.")
    command.flag("Export", "output", str, "The file to write.")
    command.flag("Smaller", "words", int, "Keep the first, most frequent, words. Unset: all.")
    command.flag("Smaller", "int8_vectors", bool, "Store the word vectors in half the room.", False)
    command.flag("Faster", "int8", bool, "Multiply in int8. For .onnx alone.", False)
    return command


def with_graph(saved: SavedReader, int8: bool, attention: str | None = None) -> SavedReader:
    runtime.load_keras("Exporting to ONNX")
    from spanreader.inference.backends.onnx_graph import derive_graph

    graph = derive_graph(saved.build(named_attention(attention)), int8)
    return dataclasses.replace(saved, graph=graph, int8_graph=int8)


def halved(saved: SavedReader) -> SavedReader:
    largest = np.finfo(np.float16).max  # batch norm's variances can pass it
    weights = {
        name: array.astype(np.float16) if np.abs(array).max() <= largest else array
        for name, array in saved.weights.items()
    }
    return dataclasses.replace(saved, weights=weights, graph=None, int8_graph=False)


def export(command: Command) -> None:
    flags = command.flags
    if flags.run_dir is None or flags.output is None:
        raise UserError("Give both --run_dir and --output.")
    if flags.words is not None and flags.words < 1:
        raise UserError(f"--words must be at least 1, not {flags.words}.")
    output = Path(flags.output).expanduser()
    to_onnx = output.suffix.lower() == ".onnx"
    if flags.int8 and not to_onnx:
        raise UserError("--int8 is for ONNX. End --output with .onnx.")
    file = find_reader(flags.run_dir)
    command.check_outputs(["output"], [], files_of(flags.run_dir))
    runtime.as_script()

    whole = SavedReader.read(file)
    words = whole.words[: flags.words]
    kept = dataclasses.replace(whole, words=words, vectors=whole.vectors[: RESERVED + len(words)])
    with reporting_damage(file):
        kept = with_graph(kept, flags.int8, flags.attention_class) if to_onnx else halved(kept)
    kept.write(output, flags.int8_vectors)
    counts = f"{len(kept.words):,} of {len(whole.words):,} words"
    log.info("Wrote %s: %s, %.1f MB.", output, counts, output.stat().st_size / 1e6)


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: export(command), arguments)
