"""Writes a run's reader as one file: for ONNX Runtime, or slim for Keras.

  spanreader export --run_dir=runs/sos --output=reader.onnx
  spanreader export --run_dir=runs/sos --output=slim.npz --words=50000
  spanreader export --run_dir=runs/sos --output=sos.npz --shipped_vectors --int8

An .onnx reader answers without TensorFlow. Any other name gets an archive with float16 weights.
--words and the int8 flags change answers, so score the result with evaluate.py --run_dir=FILE.
"""

import dataclasses
import logging
import os
from pathlib import Path

import numpy as np

from spanreader import runtime
from spanreader.commands.shared.command import Command
from spanreader.commands.shared.reader_flags import add_part_flags, named_parts
from spanreader.errors import UserError
from spanreader.inference.saved import SavedReader, files_of, find_reader, reporting_damage
from spanreader.models.parts import Parts
from spanreader.preprocessing.vectors.shipped import shipped_vectors
from spanreader.preprocessing.vectors.vocabulary import RESERVED, UNKNOWN

log = logging.getLogger(__name__)


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag("Export", "run_dir", str, "A run folder or saved reader.")
    add_part_flags(command, "Export")
    command.flag("Export", "output", str, "The file to write.")
    command.flag("Export", "record", str, "The name of the record of its training, to note in it.")
    command.flag("Smaller", "words", int, "Keep the first, most frequent, words. Unset: all.")
    command.flag("Smaller", "int8_vectors", bool, "Store the word vectors in half the room.", False)
    command.flag(
        "Smaller",
        "shipped_vectors",
        bool,
        "For a reader trained with --glove=shipped: give it all of those vectors. An archive then "
        "refers to them, and an .onnx file holds them in int8.",
        False,
    )
    command.flag("Smaller", "int8", bool, "Store weights in int8. ONNX also multiplies so.", False)
    return command


def with_graph(saved: SavedReader, int8: bool, parts: Parts | None = None) -> SavedReader:
    """Traces on TensorFlow's CPU, because a GPU's TF32 products would fail the graph's check."""
    runtime.choose_backend("tensorflow")
    runtime.load_keras("Exporting to ONNX")
    import tensorflow as tf

    from spanreader.inference.backends.onnx_graph import derive_graph

    with tf.device("/CPU:0"):
        graph = derive_graph(saved.build(parts), int8)
    return dataclasses.replace(saved, graph=graph, int8_graph=int8)


def with_float16_weights(saved: SavedReader) -> SavedReader:
    largest = np.finfo(np.float16).max  # batch norm's variances can pass it
    weights = {
        name: array.astype(np.float16) if np.abs(array).max() <= largest else array
        for name, array in saved.weights.items()
    }
    return dataclasses.replace(saved, weights=weights, graph=None, int8_graph=False)


def with_shipped_vectors(saved: SavedReader, file: Path) -> SavedReader:
    words, vectors = shipped_vectors()
    rows = {word: row for row, word in enumerate(words, RESERVED)}
    theirs = vectors[[*range(RESERVED), *(rows.get(word, UNKNOWN) for word in saved.words)]]
    if not np.array_equal(saved.vectors, theirs):
        raise UserError(
            f"{file} has other vectors than the shipped ones. Train with --glove=shipped and "
            "--notrain_embeddings, or leave --shipped_vectors out."
        )
    return dataclasses.replace(saved, words=words, vectors=vectors)


def run(command: Command) -> None:
    flags = command.flags
    if flags.run_dir is None or flags.output is None:
        raise UserError("Give both --run_dir and --output.")
    if flags.words is not None and flags.words < 1:
        raise UserError(f"--words must be at least 1, not {flags.words}.")
    output = Path(flags.output).expanduser()
    to_onnx = output.suffix.lower() == ".onnx"
    if flags.shipped_vectors and flags.words is not None:
        raise UserError("--shipped_vectors keeps every word. Leave it or --words out.")
    file = find_reader(flags.run_dir)
    command.check_outputs(["output"], [], files_of(flags.run_dir))
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # so that no layer takes its path for a GPU
    runtime.as_script()

    whole = SavedReader.read(file)
    whole = dataclasses.replace(whole, record=flags.record or whole.record)
    if flags.shipped_vectors:
        whole = with_shipped_vectors(whole, file)
    words = whole.words[: flags.words]
    kept = dataclasses.replace(whole, words=words, vectors=whole.vectors[: RESERVED + len(words)])
    with reporting_damage(file):
        kept = (
            with_graph(kept, flags.int8, named_parts(command))
            if to_onnx
            else with_float16_weights(kept)
        )
    kept.write(
        output,
        flags.int8_vectors or flags.shipped_vectors,
        int8_weights=flags.int8 and not to_onnx,  # beside a graph they are kept for fine-tuning
        share_vectors=flags.shipped_vectors,
    )
    counts = f"{len(kept.words):,} of {len(whole.words):,} words"
    log.info("Wrote %s: %s, %.1f MB.", output, counts, output.stat().st_size / 1e6)
