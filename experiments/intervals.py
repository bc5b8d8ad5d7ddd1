"""Scores with their intervals and breakdowns."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spanreader.inference.metrics import score_answer, summarize
from spanreader.preprocessing.examples import Example

QUESTION_WORDS = ("what", "who", "when", "where", "which", "how", "why", "other")
ANSWER_LENGTHS = ("1", "2", "3", "4", "5", "6-9", "10+")
_RESAMPLES = 2000


def question_word(example: Example) -> str:
    found = re.search(r"\b(what|who|when|where|which|how|why)(?:m|se)?\b", example.question.lower())
    return found[1] if found else "other"


def answer_length(example: Example) -> str:
    words = len(example.answers[0].split())
    return str(words) if words <= 5 else "6-9" if words <= 9 else "10+"


def scores_with_intervals(examples: Sequence[Example], texts: Sequence[str]) -> dict[str, Any]:
    """The 95% intervals resample whole passages, whose questions are not independent."""
    scores = _scores(examples, texts)
    numbers = {passage: n for n, passage in enumerate(dict.fromkeys(x.passage for x in examples))}
    totals = np.zeros((len(numbers), 3))  # exact matches, F1, questions
    np.add.at(totals, [numbers[x.passage] for x in examples], np.c_[scores, np.ones(len(scores))])
    shares = np.full(len(totals), 1 / len(totals))
    resampled = np.random.default_rng(0).multinomial(len(totals), shares, _RESAMPLES) @ totals
    exact, f1 = np.percentile(100 * resampled[:, :2] / resampled[:, 2:], [2.5, 97.5], axis=0).T
    return {
        **summarize(scores),
        "exact_match_interval": exact.tolist(),
        "f1_interval": f1.tolist(),
        "questions": len(examples),
    }


def breakdowns(examples: Sequence[Example], texts: Sequence[str]) -> dict[str, Any]:
    scores = _scores(examples, texts)

    def by(group_of: Callable[[Example], str], groups: Sequence[str]) -> dict[str, Any]:
        labels = np.array([group_of(example) for example in examples])
        return {
            group: {**summarize(scores[labels == group]), "questions": int(sum(labels == group))}
            for group in groups
            if group in labels
        }

    first = [score_answer(t or None, x.answers[:1]) for x, t in zip(examples, texts, strict=True)]
    return {
        "first_reference": summarize(first),
        "by_question_word": by(question_word, QUESTION_WORDS),
        "by_answer_length": by(answer_length, ANSWER_LENGTHS),
    }


def _scores(examples: Sequence[Example], texts: Sequence[str]) -> np.ndarray:
    pairs = zip(examples, texts, strict=True)
    return np.array([score_answer(text or None, example.answers) for example, text in pairs])
