"""Intervals and a paired test. Both resample passages, whose questions are not independent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spanreader.evaluation.metrics import MEASURES, summarize
from spanreader.preprocessing.examples import Example

RESAMPLES = 2000
_BLOCK = 100  # resamples drawn at once, which bounds memory


def with_intervals(examples: Sequence[Example], scores: np.ndarray) -> dict[str, Any]:
    """The means of `scores`, in percent, with their 95% intervals."""
    intervals = _intervals(_resampled_means(examples, scores))
    return {**summarize(scores), **intervals, "questions": len(examples)}


def paired_test(examples: Sequence[Example], differences: np.ndarray) -> dict[str, Any]:
    """The mean of each question's difference in scores, with its interval and two-sided p-value."""
    means = _resampled_means(examples, differences)
    # Gains and losses that cancel must tie with 0, whatever their rounding.
    signs = np.sign(means.round(9))
    tails = np.minimum((signs <= 0).sum(axis=0), (signs >= 0).sum(axis=0))
    exact_p, f1_p = np.minimum(1, 2 * (1 + tails) / (1 + RESAMPLES)).tolist()
    (exact, f1), intervals = summarize(differences).values(), _intervals(means)
    return {
        "f1_difference": f1,
        "f1_interval": intervals["f1_interval"],
        "p_value": f1_p,
        "exact_match_difference": exact,
        "exact_match_interval": intervals["exact_match_interval"],
        "exact_match_p_value": exact_p,
    }


def _resampled_means(examples: Sequence[Example], scores: np.ndarray) -> np.ndarray:
    """(RESAMPLES, 2), in percent."""
    numbers = {passage: n for n, passage in enumerate(dict.fromkeys(x.passage for x in examples))}
    totals = np.zeros((len(numbers), 3))  # exact matches, F1, questions
    np.add.at(totals, [numbers[x.passage] for x in examples], np.c_[scores, np.ones(len(scores))])
    random, shares = np.random.default_rng(0), np.full(len(totals), 1 / len(totals))
    sums = np.concatenate(
        [
            random.multinomial(len(totals), shares, _BLOCK) @ totals
            for _ in range(RESAMPLES // _BLOCK)
        ]
    )
    return 100 * sums[:, :2] / sums[:, 2:]


def _intervals(means: np.ndarray) -> dict[str, list[float]]:
    bounds = np.percentile(means, [2.5, 97.5], axis=0).T.tolist()
    return {f"{name}_interval": each for name, each in zip(MEASURES, bounds, strict=True)}
