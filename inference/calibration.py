"""From an answer's raw numbers to the probability that it is right."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

RIGHT_F1 = 0.5  # an answer counts as right from this F1 on

_PRIOR = np.array([1.0, 1.0, 0.0, -3.0])  # the network's own probability, where that is small
_PRIOR_WEIGHT = 1.0  # about that of a few answers: it keeps a fit to few or separable ones finite
_TINY = 1e-30
_ASKING = "what which who whom whose when where why how many much long does did are was were the"
_NO_TOPIC = frozenset(_ASKING.split())


class Calibration(NamedTuple):
    """A logistic regression on two things that the network says, and on `are_unrelated`.

    `score` is the span's share of the passage. `logit - log score` is the log-odds that the passage
    holds an answer at all, because "no answer" is trained to have the logit 0.
    """

    span_weight: float
    passage_weight: float
    bias: float
    unrelated_weight: float = 0.0

    def for_texts(self, question: str, passage: str) -> "Calibration":
        unrelated = are_unrelated(question, passage)
        return self._replace(bias=self.bias + self.unrelated_weight) if unrelated else self

    def confidence(self, score: float, logit: float) -> float:
        return float(_sigmoid(_features(score, logit) @ self[:3]))

    @classmethod
    def fit(
        cls,
        scores: Sequence[float],
        logits: Sequence[float],
        unrelated: Sequence[bool],
        right: Sequence[bool],
    ) -> "Calibration":
        """Steps by a fixed bound of the curvature, and so, unlike Newton, cannot overshoot."""
        features = np.column_stack([_features(np.array(scores), np.array(logits)), unrelated])
        weights = _PRIOR.copy()
        step = np.linalg.inv(features.T @ features / 4 + _PRIOR_WEIGHT * np.eye(4))
        for _ in range(1000):
            errors = np.array(right) - _sigmoid(features @ weights)
            weights += step @ (features.T @ errors + _PRIOR_WEIGHT * (_PRIOR - weights))
        return cls(*weights.tolist())


def are_unrelated(question: str, passage: str) -> bool:
    """The question has two or more telling words, and the passage not even the opening of one.

    A network alone trusts any name in a very short passage to answer "who".
    """
    words, passage = set(re.findall(r"\w{3,}", question.lower())) - _NO_TOPIC, passage.lower()
    return len(words) > 1 and not any(word[:4] in passage for word in words)


def _features(score: Any, logit: Any) -> np.ndarray:
    log_score = np.log(np.maximum(score, _TINY))
    log_present = -np.logaddexp(0, log_score - logit)
    return np.array([log_score, log_present, np.ones_like(log_score)]).T


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -values))
