"""A record's scores, with their intervals and breakdowns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spanreader.evaluation.bootstrap import with_intervals
from spanreader.evaluation.groups import (
    ANSWER_LENGTHS,
    QUESTION_WORDS,
    answer_length,
    question_word,
)
from spanreader.evaluation.metrics import score_each, summarize
from spanreader.preprocessing.examples import Example


def scores_with_intervals(examples: Sequence[Example], texts: Sequence[str]) -> dict[str, Any]:
    return with_intervals(examples, _scores(examples, texts))


def breakdowns(examples: Sequence[Example], texts: Sequence[str]) -> dict[str, Any]:
    scores = _scores(examples, texts)

    def by(group_of: Callable[[Example], str], groups: Sequence[str]) -> dict[str, Any]:
        labels = np.array([group_of(example) for example in examples])
        return {
            group: {**summarize(scores[labels == group]), "questions": int(sum(labels == group))}
            for group in groups
            if group in labels
        }

    first = [replace(example, answers=example.answers[:1]) for example in examples]
    return {
        "first_reference": summarize(_scores(first, texts)),
        "by_question_word": by(question_word, QUESTION_WORDS),
        "by_answer_length": by(answer_length, ANSWER_LENGTHS),
    }


def _scores(examples: Sequence[Example], texts: Sequence[str]) -> np.ndarray:
    return score_each(examples, [text or None for text in texts])
