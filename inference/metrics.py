"""Exact match and F1, as SQuAD 1.1 defines them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def normalized_words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def score_answer(prediction: str | None, references: Sequence[str]) -> tuple[float, float]:
    """`(exact match, F1)` from 0 to 1, each against its best reference. None scores 0."""
    if prediction is None:
        return 0.0, 0.0
    words = normalized_words(prediction)
    exact = f1 = 0.0
    for reference in map(normalized_words, references):
        shared = (Counter(words) & Counter(reference)).total()
        exact = max(exact, float(words == reference))
        f1 = max(f1, shared and 2 * shared / (len(words) + len(reference)))
    return exact, f1


def summarize(scores: Sequence[tuple[float, float]] | np.ndarray) -> dict[str, float]:
    exact, f1 = 100 * np.mean(scores, axis=0)
    return {"exact_match": float(exact), "f1": float(f1)}
