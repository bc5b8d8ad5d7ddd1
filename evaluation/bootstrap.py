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
    intervals = intervals_of(passage_totals(examples, scores))
    return {**summarize(scores), **intervals, "questions": len(examples)}


def paired_test(examples: Sequence[Example], differences: np.ndarray) -> dict[str, Any]:
    """The mean of each question's difference in scores, with its interval and two-sided p-value."""
    return _test(passage_totals(examples, differences))


def passage_totals(examples: Sequence[Example], scores: np.ndarray) -> np.ndarray:
    """A row for each passage: its sum of exact matches, its sum of F1, and its questions."""
    numbers = {passage: n for n, passage in enumerate(dict.fromkeys(x.passage for x in examples))}
    totals = np.zeros((len(numbers), 3))
    np.add.at(totals, [numbers[x.passage] for x in examples], np.c_[scores, np.ones(len(scores))])
    return totals


def intervals_of(totals: np.ndarray) -> dict[str, list[float]]:
    return _intervals(_resampled_means(totals))


def paired_test_of(totals: np.ndarray, base_totals: np.ndarray) -> dict[str, Any]:
    """`paired_test`, from two systems' `passage_totals` on one file."""
    return _test(totals - base_totals * [1, 1, 0])


def _test(totals: np.ndarray) -> dict[str, Any]:
    means = _resampled_means(totals)
    # Gains and losses that cancel must tie with 0, whatever their rounding.
    signs = np.sign(means.round(9))
    tails = np.minimum((signs <= 0).sum(axis=0), (signs >= 0).sum(axis=0))
    exact_p, f1_p = np.minimum(1, 2 * (1 + tails) / (1 + RESAMPLES)).tolist()
    exact, f1 = (100 * totals[:, :2].sum(axis=0) / totals[:, 2].sum()).tolist()
    intervals = _intervals(means)
    return {
        "f1_difference": f1,
        "f1_interval": intervals["f1_interval"],
        "p_value": f1_p,
        "exact_match_difference": exact,
        "exact_match_interval": intervals["exact_match_interval"],
        "exact_match_p_value": exact_p,
    }


def _resampled_means(totals: np.ndarray) -> np.ndarray:
    """(RESAMPLES, 2), in percent."""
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
