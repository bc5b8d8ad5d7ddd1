"""From an answer's raw numbers to the probability that it is right."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

RIGHT_F1 = 0.5  # an answer counts as right from this F1 on

_PRIOR = np.array([1.0, 1.0, 0.0])  # the network's own probability, where that is small
_PRIOR_WEIGHT = 1.0  # about that of a few answers: it keeps a fit to few or separable ones finite
_TINY = 1e-30


class Calibration(NamedTuple):
    """A logistic regression on two things that the network says.

    `score` is the span's share of the passage. `logit - log score` is the log-odds that the passage
    holds an answer at all, because "no answer" is trained to have the logit 0.
    """

    span_weight: float
    passage_weight: float
    bias: float
    threshold: float = 0.2  # A less confident answer is withheld. Formats 1 and 2 do not store it.

    @classmethod
    def from_stored(cls, stored: Any) -> "Calibration":
        """Format 2 stored a list. Its fourth number weighed a rule that is no longer used."""
        if isinstance(stored, list):
            return cls(*map(float, stored[:3]))
        return cls(**{name: float(value) for name, value in dict(stored).items()})

    def confidence(self, score: float, logit: float) -> float:
        return float(_sigmoid(_features(score, logit) @ self[:3]))

    @classmethod
    def fit(
        cls, scores: Sequence[float], logits: Sequence[float], right: Sequence[bool]
    ) -> "Calibration":
        """Steps by a fixed bound of the curvature, and so, unlike Newton, cannot overshoot."""
        features, weights = _features(np.array(scores), np.array(logits)), _PRIOR.copy()
        step = np.linalg.inv(features.T @ features / 4 + _PRIOR_WEIGHT * np.eye(3))
        for _ in range(1000):
            errors = np.array(right) - _sigmoid(features @ weights)
            weights += step @ (features.T @ errors + _PRIOR_WEIGHT * (_PRIOR - weights))
        return cls(*weights.tolist())

    def with_best_threshold(
        self, scores: Sequence[float], logits: Sequence[float], right: Sequence[bool]
    ) -> "Calibration":
        """It shows the most right answers less wrong ones. Of equals, it is nearest to 0.5."""
        confidences = _sigmoid(_features(np.array(scores), np.array(logits)) @ self[:3])
        thresholds = np.array(sorted(range(5, 100, 5), key=lambda x: abs(x - 50))) / 100
        gains = (confidences >= thresholds[:, None]) @ np.where(right, 1, -1)
        return self._replace(threshold=float(thresholds[gains.argmax()]))


def _features(score: Any, logit: Any) -> np.ndarray:
    log_score = np.log(np.maximum(score, _TINY))
    log_present = -np.logaddexp(0, log_score - logit)
    return np.array([log_score, log_present, np.ones_like(log_score)]).T


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -values))
