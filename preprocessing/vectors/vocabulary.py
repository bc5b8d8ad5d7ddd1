"""From a token's form to its row of the vectors, and to its characters."""

import functools
import itertools
import unicodedata
from collections.abc import Sequence

import numpy as np

PADDING, UNKNOWN = 0, 1
RESERVED = 2  # rows before the first word. No text stands for them, not even "<unk>".

ALPHABET = 256  # Latin-1; every other character shares the last id
WORD_LENGTH = 16  # the character layers see this much of a word

_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def fold(word: str) -> str:
    """What is left of a word when case, quote style and Unicode form do not count."""
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFKC", word).translate(_QUOTES).lower()


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._rows = dict(zip(self.words, itertools.count(RESERVED)))

    @functools.cached_property
    def _rows_by_fold(self) -> dict[str, int]:
        """Of the first word with each fold. Few texts need it, so no start waits for it."""
        cased = (x for x in reversed(self.words) if not (x.isascii() and x.islower()))
        return {fold(word): self._rows[word] for word in cased}

    def __len__(self) -> int:
        return RESERVED + len(self.words)

    def row(self, form: str) -> int:
        """The exact form if it is known, and otherwise one that folds to the same."""
        if not form:
            return PADDING
        row = self._rows.get(form) or self._rows.get(fold(form))
        return row or self._rows_by_fold.get(fold(form), UNKNOWN)


def spellings(forms: Sequence[str]) -> np.ndarray:
    """(forms, WORD_LENGTH) character ids, padded with 0."""
    composed = np.array([unicodedata.normalize("NFC", form) for form in forms], f"U{WORD_LENGTH}")
    return np.minimum(composed.view(np.int32).reshape(-1, WORD_LENGTH), ALPHABET - 1)
