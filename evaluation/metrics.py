"""Exact match and F1, as SQuAD's official scripts define them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

from spanreader.preprocessing.examples import Example

MEASURES = ("exact_match", "f1")  # the columns of an array of scores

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


def score_each(examples: Sequence[Example], texts: Sequence[str | None]) -> np.ndarray:
    """(questions, 2), by the rules of SQuAD 2.0 if any question is unanswerable, or else of 1.1."""
    score = _score_or_abstention if has_unanswerable(examples) else score_answer
    return np.array([score(text, x.answers) for x, text in zip(examples, texts, strict=True)])


def _score_or_abstention(prediction: str | None, references: Sequence[str]) -> tuple[float, float]:
    """SQuAD 2.0 takes any text without words for no answer, in a prediction or a reference."""
    if worded := list(filter(normalized_words, references)):
        return score_answer(prediction, worded)
    abstained = float(not normalized_words(prediction or ""))
    return abstained, abstained


def has_unanswerable(examples: Sequence[Example]) -> bool:
    return any(example.unanswerable for example in examples)


def summarize(scores: Sequence[tuple[float, float]] | np.ndarray) -> dict[str, float]:
    return dict(zip(MEASURES, (100 * np.mean(scores, axis=0)).tolist(), strict=True))


def official_scores(examples: Sequence[Example], scores: np.ndarray) -> dict[str, float]:
    """With SQuAD 2.0's parts, under its script's names, if any question is unanswerable."""
    found = summarize(scores)
    if has_unanswerable(examples):
        found["total"] = len(scores)
        absent = np.array([example.unanswerable for example in examples])
        for name, part in (("HasAns", scores[~absent]), ("NoAns", scores[absent])):
            if len(part):
                exact, f1 = summarize(part).values()
                found |= {f"{name}_exact": exact, f"{name}_f1": f1, f"{name}_total": len(part)}
    return found


def best_thresholds(
    examples: Sequence[Example], texts: Sequence[str], doubts: Sequence[float]
) -> dict[str, float]:
    """The best scores that abstaining above one level of doubt gives, and those levels."""
    unanswerable = np.array([[example.unanswerable] for example in examples])
    # As in the official script, any text at all is a wrong answer to an unanswerable question.
    lost = np.array([[-float(bool(text))] for text in texts])
    gains = np.where(unanswerable, lost, score_each(examples, texts))
    # No threshold can part equal doubts, so they are added together.
    levels, level_of = np.unique(doubts, return_inverse=True)
    steps = np.zeros((1 + len(levels), 2))
    steps[0] = unanswerable.sum()  # for abstaining always
    np.add.at(steps, 1 + level_of, gains)
    found = {}
    for name, totals in zip(("best_exact", "best_f1"), steps.cumsum(axis=0).T, strict=True):
        found[name] = float(100 * totals.max() / len(examples))
        found[f"{name}_thresh"] = float([0, *levels][totals.argmax()])
    return found
