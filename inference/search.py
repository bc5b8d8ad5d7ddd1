"""From start and end logits to answers."""

import html
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_BLOCK_SPANS = 2**20  # scored at once, which bounds memory on a long passage


@dataclass(frozen=True)
class Answer:
    """`passage[start:end] == text`. The score is a probability over the passage's valid spans."""

    text: str
    start: int
    end: int
    score: float

    def _repr_html_(self) -> str:
        return (
            f'<mark class="tex2jax_ignore mathjax_ignore">{html.escape(self.text)}</mark> <small>'
            f"characters {self.start:,} to {self.end:,}, probability {self.score:.3f}</small>"
        )


NO_ANSWER = Answer("", 0, 0, 0.0)


@dataclass(frozen=True)
class Reading:
    """A model's logits for every token of one passage."""

    passage: str
    offsets: np.ndarray  # (tokens, 2)
    start: np.ndarray  # (tokens,)
    end: np.ndarray
    joint_length: int | None = None  # set if training had one softmax over spans up to this long

    def best_spans(self, max_tokens: int, count: int = 1) -> list[Answer]:
        """The `count` best spans of at most `max_tokens` tokens, best first."""
        length = min(max_tokens, len(self.start))
        beyond = np.concatenate([self.end.astype(np.float64), np.full(length - 1, -np.inf)])
        ends = np.lib.stride_tricks.sliding_window_view(beyond, length)  # (first token, length)
        found, log_total, rows = [], -np.inf, _BLOCK_SPANS // length
        for first in range(0, len(ends), rows):
            block = slice(first, first + rows)
            scores = (self.start[block, None] + ends[block]).ravel()
            log_total = np.logaddexp(log_total, _logsumexp(scores))
            for index in np.argpartition(-scores, min(count, len(scores)) - 1)[:count]:
                if scores[index] > -np.inf:
                    found.append((-scores[index], first + index // length, index % length))
        return [
            self._answer(first, first + extra, -cost - log_total)
            for cost, first, extra in sorted(found)[:count]
        ]

    def separate_argmax(self) -> Answer:
        """The reports' rule, which gives no answer when the best end is before the best start."""
        first, last = (int(logits.argmax()) for logits in self._separate_logits())
        return self._answer(first, last, -self.loss(first, last)) if first <= last else NO_ANSWER

    def probabilities(self) -> list[np.ndarray]:
        """Of each token's being the start, and the end."""
        return [np.exp(logits - _logsumexp(logits)) for logits in self._separate_logits()]

    def loss(self, first: int, last: int) -> float:
        """Cross-entropy of a start, plus that of an end."""
        start, end = self._separate_logits()
        return _logsumexp(start) + _logsumexp(end) - float(start[first] + end[last])

    def _separate_logits(self) -> tuple[np.ndarray, np.ndarray]:
        """A joint softmax trains only sums, so a token's own logit is that of all its spans."""
        if self.joint_length is None:
            return self.start, self.end
        ends_after, starts_before = self.end.astype(np.float64), self.start.astype(np.float64)
        for gap in range(1, min(self.joint_length, len(self.start))):
            ends_after[:-gap] = np.logaddexp(ends_after[:-gap], self.end[gap:])
            starts_before[gap:] = np.logaddexp(starts_before[gap:], self.start[:-gap])
        return self.start + ends_after, self.end + starts_before

    def _answer(self, first: int, last: int, log_probability: float) -> Answer:
        start, end = int(self.offsets[first, 0]), int(self.offsets[last, 1])
        return Answer(self.passage[start:end], start, end, float(np.exp(log_probability)))


def _logsumexp(scores: np.ndarray) -> float:
    highest = scores.max()
    return float(highest + np.log(np.exp(scores - highest).sum()))


def combine(
    rankings: Sequence[Sequence[Answer]], weights: Sequence[float] | None = None
) -> list[Answer]:
    """Averages several readers' probabilities. A span that a reader did not list counts as 0."""
    weights = weights or [1] * len(rankings)
    totals: dict[tuple[str, int, int], float] = defaultdict(float)
    for ranking, weight in zip(rankings, weights, strict=True):
        for answer in ranking:
            totals[answer.text, answer.start, answer.end] += answer.score * weight / sum(weights)
    return sorted((Answer(*span, score) for span, score in totals.items()), key=lambda a: -a.score)
