"""Gives a saved reader vectors for words that it lacks."""

import logging
import sys
from pathlib import Path

import numpy as np

from spanreader import storage
from spanreader.errors import UserError
from spanreader.inference.saved import SavedReader
from spanreader.preprocessing.cache import cached_vectors
from spanreader.preprocessing.downloads import given_or_official, glove_width
from spanreader.preprocessing.vectors.vocabulary import UNKNOWN, Vocabulary

log = logging.getLogger(__name__)

# Two sets of vectors need this many words in common, to fit a linear map between them.
_WORDS_FOR_EACH_DIMENSION = 5


def with_words_of(saved: SavedReader, glove: storage.PathLike) -> tuple[list[str], np.ndarray]:
    """Does what `with_new_words` does, with every word of a file."""
    file, width = given_or_official(glove, "glove"), glove_width(glove) or saved.config.glove_size
    words, vectors = cached_vectors(file, set(), sys.maxsize, width, storage.cache_folder())
    return with_new_words(saved, words, vectors, file)


def with_new_words(
    saved: SavedReader, words: list[str], vectors: np.ndarray, source: Path
) -> tuple[list[str], np.ndarray]:
    """The reader's words and vectors, and after them those of `source` that it lacks.

    If `source` is the set that the reader was trained with, every new spelling is added. Any other
    set is first mapped into the reader's space, and adds only words that have no vector yet.
    """
    known, spellings = Vocabulary(saved.words), set(saved.words)
    rows = np.array([known.row(word) for word in words])
    new = np.array([word not in spellings for word in words])
    added = vectors[new]
    if new.all() or not np.array_equal(vectors[~new], saved.vectors[rows[~new]]):
        new = rows == UNKNOWN
        added = _converted(vectors[new], vectors[~new], saved.vectors[rows[~new]], source)
    log.info("%s: added %s words to the reader's.", source, f"{len(added):,}")
    all_words = saved.words + [word for word, is_new in zip(words, new, strict=True) if is_new]
    return all_words, np.concatenate([saved.vectors, added])


def _converted(added: np.ndarray, theirs: np.ndarray, ours: np.ndarray, source: Path) -> np.ndarray:
    if not len(added):
        return ours[:0]
    if len(ours) and np.array_equal(theirs, ours):
        return added
    if len(ours) < (least := _WORDS_FOR_EACH_DIMENSION * theirs.shape[1]):
        raise UserError(
            f"{source} is not the reader's own set of vectors, and has {len(ours)} words in "
            f"common with it where {least} are needed to convert. Give a larger file, or none."
        )
    log.info("%s: converted by least squares, over %s shared words.", source, f"{len(ours):,}")
    mapping = np.linalg.lstsq(theirs.astype(np.float32), ours.astype(np.float32))[0]
    return (added @ mapping).astype(np.float16)
