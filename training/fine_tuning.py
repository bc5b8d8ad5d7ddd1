"""Starting from a saved reader: its settings, and its vocabulary with more words."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from spanreader.errors import UserError
from spanreader.inference.saved import SavedReader
from spanreader.models.config import Config
from spanreader.models.settings import settings_of
from spanreader.preprocessing.vocabulary import UNKNOWN, Vocabulary
from spanreader.storage import PathLike

log = logging.getLogger(__name__)

# Every other setting decides what the weights mean.
_FREE_GROUPS = ("Spans", "Optimizer")
_FREE = ("dropout", "embedding_dropout", "train_embeddings", "frequent_words", "glove_size")
_WORDS_FOR_EACH_DIMENSION = 5  # in common, to fit a linear map between two sets of vectors


def fine_tuning_config(init_from: PathLike, /, **changes: Any) -> Config:
    """A saved reader's configuration, made ready for new data, with any settings changed."""
    config = SavedReader.read(init_from).config
    for_new_data = {"max_answer_tokens": None, "long_passages": "windows", "crop_until": 0.0}
    return config.replace(**for_new_data | changes)


def check_same_network(config: Config, init_from: Path) -> None:
    saved = SavedReader.read(init_from).config
    for each in settings_of(Config):
        was, free = getattr(saved, each.name), each.group in _FREE_GROUPS or each.name in _FREE
        if not free and getattr(config, each.name) != was:
            raise UserError(
                f"The weights of {init_from} are for --{each.name}={was}. Leave that setting as it "
                "is, or train without --init_from."
            )


def with_new_words(
    saved: SavedReader, words: list[str], vectors: np.ndarray, source: Path
) -> tuple[list[str], np.ndarray]:
    """The reader's words and vectors, and after them those of `source` that it does not know."""
    known = Vocabulary(saved.words)
    rows = np.array([known.row(word) for word in words])
    new = rows == UNKNOWN
    added, theirs, ours = vectors[new], vectors[~new], saved.vectors[rows[~new]]
    if not new.any():
        added = saved.vectors[:0]
    elif not (len(ours) and np.array_equal(theirs, ours)):
        least = _WORDS_FOR_EACH_DIMENSION * vectors.shape[1]
        if len(ours) < least:
            raise UserError(
                f"{source} is not the reader's own set of vectors, and has {len(ours)} words in "
                f"common with it where {least} are needed to convert. Give a larger file, or none."
            )
        mapping = np.linalg.lstsq(theirs.astype(np.float32), ours.astype(np.float32))[0]
        added = (added @ mapping).astype(np.float16)
        log.info("%s: converted by least squares, over %s shared words.", source, f"{len(ours):,}")
    log.info("%s: added %s words to the reader's.", source, f"{len(added):,}")
    all_words = saved.words + [word for word, is_new in zip(words, new, strict=True) if is_new]
    return all_words, np.concatenate([saved.vectors, added])
