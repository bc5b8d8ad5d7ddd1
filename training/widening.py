"""Lets a saved reader go on with wider vectors that begin with its own, as built ones do."""

import dataclasses
import logging
from pathlib import Path

import numpy as np

from spanreader.errors import UserError, option
from spanreader.inference.saved import SavedReader
from spanreader.models.parts import custom_stages
from spanreader.preprocessing.vectors.vocabulary import RESERVED

log = logging.getLogger(__name__)

_ROUNDING = 3e-3  # Vectors were rounded to three decimals, and then to float16.
_MIXING_COLUMNS = ("highway_layers", "embedding_batch_norm", "relevancy_filter")


def extends(saved: SavedReader, words: list[str], vectors: np.ndarray) -> bool:
    if vectors.shape[1] <= (width := saved.vectors.shape[1]):
        return False
    rows = {word: row for row, word in enumerate(saved.words, RESERVED)}
    shared = [number for number, word in enumerate(words) if word in rows]
    own = saved.vectors[[rows[words[number]] for number in shared]]
    return bool(shared) and bool(np.abs(vectors[shared, :width] - own).max() < _ROUNDING)


def widened(saved: SavedReader, words: list[str], vectors: np.ndarray, source: Path) -> SavedReader:
    """The new columns get weights of zero, so it answers as before until it has learned them."""
    from spanreader.models.span_model import build_model

    config, width = saved.config, saved.vectors.shape[1]
    flags = [option(x, getattr(config, x)) for x in _MIXING_COLUMNS if getattr(config, x)]
    if flags := flags + [f"its own {stage}" for stage in custom_stages(config)]:
        raise UserError(
            f"{source} has wider vectors, which a reader with {flags[0]} cannot take. "
            "Give the reader's own vectors, or none."
        )
    added, given = vectors.shape[1] - width, set(words)
    kept = [row for row, word in enumerate(saved.words, RESERVED) if word not in given]
    own = np.pad(saved.vectors[[*range(RESERVED), *kept]], [(0, 0), (0, added)])
    vectors = np.concatenate([own[:RESERVED], vectors, own[RESERVED:]])

    word_end = width + (config.spelling_size if config.characters != "none" else 0)
    weights = dict(saved.weights)
    for name, wanted in build_model(config, vectors[:RESERVED]).named_weights().items():
        old = weights[name]
        if copies := (wanted.shape[0] - len(old)) // added if old.ndim else 0:
            # The encoder reads [word; its features; the aligned words]; all others end in the word.
            ends = [word_end, len(old)] if name.startswith("encoder/") else [len(old)]
            weights[name] = np.insert(old, np.repeat(ends[:copies], added), 0, axis=0)
    log.info("%s: the reader's vectors gain %d dimensions.", source, added)
    words = words + [saved.words[row - RESERVED] for row in kept]
    return dataclasses.replace(saved, words=words, vectors=vectors, weights=weights)
