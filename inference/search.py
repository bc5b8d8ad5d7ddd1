"""From start and end logits to answers."""

import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from spanreader.errors import UserError, option
from spanreader.inference.calibration import Calibration
from spanreader.preprocessing.text.graphemes import whole_graphemes
from spanreader.preprocessing.text.tokens import boundaries

_BLOCK_SPANS = 2**20  # scored at once, which bounds memory on a long passage
_MOST_SPANS = 10**9


@dataclass(frozen=True)
class Answer:
    """`passage[start:end] == text`."""

    text: str
    start: int
    end: int
    score: float  # a probability over the passage's valid spans
    confidence: float | None = None  # of being right, if the reader was trained to know
    logit: float = field(default=0.0, compare=False)  # the raw score, to compare across passages

    def _repr_html_(self) -> str:
        confidence = "" if self.confidence is None else f", confidence {self.confidence:.3f}"
        return (
            f'<mark class="tex2jax_ignore mathjax_ignore">{html.escape(self.text)}</mark> <small>'
            f"characters {self.start:,} to {self.end:,}, probability {self.score:.3f}{confidence}"
            "</small>"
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
    calibration: Calibration | None = None

    def best_spans(self, max_tokens: int, count: int = 1, distinct: bool = False) -> list[Answer]:
        """The `count` best spans of at most `max_tokens` tokens, best first.

        No span crosses the end of a paragraph, a heading, a list's item or a table's cell. With
        `distinct`, a span that overlaps a better one is passed over.
        """
        length = min(max_tokens, len(self.start))
        if length * len(self.start) > _MOST_SPANS:
            raise UserError(
                f"The passage has more than {_MOST_SPANS:,} spans. Lower "
                f"{option('max_answer_tokens')}."
            )
        if not distinct:
            return list(self._ranked(length, count))
        # No span overlaps more than 2 length^2 others.
        return list(
            islice(without_overlaps(self._ranked(length, 1 + (count - 1) * 2 * length**2)), count)
        )

    def _ranked(self, length: int, count: int) -> Iterator[Answer]:
        beyond = np.concatenate([self.end, np.full(length - 1, -np.inf)])
        ends = np.lib.stride_tricks.sliding_window_view(beyond, length)  # (first token, length)
        logits, places = np.zeros(0), np.zeros(0, int)
        log_total, rows = -np.inf, max(1, _BLOCK_SPANS // length)
        room = self._room()
        for first in range(0, len(ends), rows):
            scores = self.start[first : first + rows, None] + ends[first : first + rows]
            if room is not None:
                scores[np.arange(length) >= room[first : first + rows, None]] = -np.inf
            scores = scores.ravel()
            log_total = np.logaddexp(log_total, _logsumexp(scores))
            best = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
            logits, places = (
                np.append(logits, scores[best]),
                np.append(places, first * length + best),
            )
        for index in np.lexsort((places, -logits))[:count]:
            if logits[index] > -np.inf:
                first, extra = divmod(int(places[index]), length)
                yield self._answer(first, first + extra, logits[index] - log_total)

    def _room(self) -> np.ndarray | None:
        """For each token, the longest span that may start at it. None if there is no boundary."""
        if not (found := boundaries(self.passage)):
            return None
        starts, ends = np.array([*found, (len(self.passage),) * 2]).T
        following = starts[ends[:-1].searchsorted(self.offsets[:, 0], side="right")]
        return self.offsets[:, 0].searchsorted(following) - np.arange(len(self.offsets))

    def separate_argmax(self) -> list[Answer]:
        """The reports' rule, which gives no answer when the best end is before the best start."""
        first, last = (int(logits.argmax()) for logits in self._separate_logits())
        return [self._answer(first, last, -self.loss(first, last))] if first <= last else []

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

    def _answer(self, first: int, last: int, log_score: float) -> Answer:
        start, end = int(self.offsets[first, 0]), int(self.offsets[last, 1])
        start, end = whole_graphemes(self.passage, start, end)
        score, logit = float(np.exp(log_score)), float(self.start[first]) + float(self.end[last])
        confidence = self.calibration.confidence(score, logit) if self.calibration else None
        return Answer(self.passage[start:end], start, end, score, confidence, logit)


def _logsumexp(scores: np.ndarray) -> float:
    highest = scores.max()
    if highest == -np.inf:
        return -np.inf
    return float(highest + np.log(np.exp(scores - highest).sum()))


def without_overlaps(ranking: Iterable[Answer]) -> Iterator[Answer]:
    """Leaves out each answer that overlaps one already given."""
    given: list[Answer] = []
    for answer in ranking:
        if all(answer.end <= other.start or other.end <= answer.start for other in given):
            given.append(answer)
            yield answer


def combine(
    rankings: Sequence[Sequence[Answer]], weights: Sequence[float] | None = None
) -> list[Answer]:
    """Averages several readers' answers.

    A span that a reader did not list has probability 0 there, and the lowest logit that it listed.
    """
    shares = np.divide(weights or [1] * len(rankings), sum(weights or []) or len(rankings))
    members = [{(a.text, a.start, a.end): a for a in ranking} for ranking in rankings]
    unlisted = [Answer("", 0, 0, 0, 0, min((a.logit for a in x), default=0)) for x in rankings]
    calibrated = all(a.confidence is not None for ranking in rankings for a in ranking)
    combined = []
    for span in dict.fromkeys(span for member in members for span in member):
        votes = [member.get(span, other) for member, other in zip(members, unlisted, strict=True)]
        means = shares @ [(a.score, a.confidence or 0, a.logit) for a in votes]
        score, confidence, logit = means.tolist()
        combined.append(Answer(*span, score, confidence if calibrated else None, logit))
    return sorted(combined, key=lambda answer: -answer.score)
