"""Turns examples into what the model trains on, and counts what that costs."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanreader.preprocessing.examples import Example, name_some
from spanreader.preprocessing.text.tokens import TokenTable, covering
from spanreader.preprocessing.text.windows import window_holding

log = logging.getLogger(__name__)

USUAL_ANSWER_TOKENS = 15
_SURE = 0.8

Span = tuple[int, int]  # a first and a last token


@dataclass(frozen=True, slots=True)
class Pair:
    """One row of a batch: a question, its passages and its target."""

    passage: np.ndarray  # form ids
    question: np.ndarray
    spans: tuple[Span, ...] = ()  # none: the passage holds no answer
    shares: tuple[float, ...] = ()  # each span's weight in the target; none: equal
    # What the shares leave of 1 is the weight of "no answer".
    others: tuple[np.ndarray, ...] = ()  # passages without the answer, under the same softmax

    @property
    def answer(self) -> np.ndarray:
        """The forms of its first span."""
        first, last = self.spans[0]
        return self.passage[first : last + 1]

    @property
    def is_sure(self) -> bool:
        """Whether it has an answer that its label hardly doubts."""
        return bool(self.spans) and (not self.shares or sum(self.shares) >= _SURE)

    def cut(self, start: int, stop: int) -> "Pair":
        """With these tokens of its passage, and the spans that lie within them."""
        inside = [n for n, (first, last) in enumerate(self.spans) if start <= first and last < stop]
        spans = tuple((self.spans[n][0] - start, self.spans[n][1] - start) for n in inside)
        shares = tuple(self.shares[n] for n in inside) if self.shares else ()
        if len(shares) < len(self.shares):  # The share of "no answer" stays as it was.
            shares = tuple(share * sum(self.shares) / sum(shares) for share in shares)
        return Pair(self.passage[start:stop], self.question, spans, shares, self.others)


@dataclass(frozen=True)
class Selection:
    """The settings that decide which tokens are trained on."""

    max_passage_tokens: int
    max_question_tokens: int
    windows: bool = False
    drop_longest: float = 0.0
    max_answer_tokens: int | None = None
    spread_target: bool = False
    no_answer: bool = False
    teacher_share: float = 0.0


def gold_tokens(example: Example, table: TokenTable) -> tuple[int, int] | None:
    """The first and last token of the gold answer, if the example can be trained on."""
    if example.span is None or example.is_blank:
        return None
    return covering(table[example.passage].offsets, *example.span)


def usual_answer_length(spans: Sequence[tuple[int, int] | None]) -> int:
    """15 tokens, as in the papers, or as many as 95% of these answers need."""
    lengths = [last - first + 1 for first, last in filter(None, spans)] or [0]
    return max(USUAL_ANSWER_TOKENS, int(np.percentile(lengths, 95, method="higher")))


def training_pairs(
    examples: Sequence[Example],
    spans: Sequence[tuple[int, int] | None],
    table: TokenTable,
    selection: Selection,
    others: Sequence[tuple[np.ndarray, ...]] | None = None,
) -> list[Pair]:
    """`spans` are the examples' `gold_tokens`. `others` has passages for each example."""
    size = selection.max_passage_tokens
    passages = [table[example.passage].forms for example in examples]
    longest = int(np.quantile(list(map(len, passages)), 1 - selection.drop_longest))
    pairs, notes = [], defaultdict(list)

    for number, (example, passage, span) in enumerate(zip(examples, passages, spans, strict=True)):
        taught = _taught(example, table, selection)
        if example.is_model_labelled:
            span = next(iter(taught), None)
        if span is None and not (
            example.unanswerable and selection.no_answer and not example.is_blank
        ):
            notes["left out, being empty or without their answer"].append(example.id)
            continue
        first, last = span or (0, 0)
        read = window_holding(first, last, len(passage), size)
        if len(passage) > longest:
            reason = f"their passage is among the longest {selection.drop_longest:.1%}"
        elif not selection.windows and last >= size:
            reason = f"the answer lies past token {size} (--long_passages=windows keeps them)"
        elif read is None or last - first >= (selection.max_answer_tokens or size):
            reason = f"the answer is longer than {selection.max_answer_tokens or size} tokens"
        else:
            question = table[example.question].forms
            if len(question) > selection.max_question_tokens:
                notes[f"have their question cut at {selection.max_question_tokens} tokens"].append(
                    example.id
                )
            if len(passage) > size:
                how = "read through one window of" if selection.windows else "cut at"
                notes[f"have their passage {how} {size} tokens"].append(example.id)
            read = read if selection.windows else slice(0, size)
            has_gold = example.span and not example.is_model_labelled
            gold = _occurrences(passage, span, selection.spread_target) if has_gold else ()
            question = question[: selection.max_question_tokens]
            pair = Pair(passage, question, gold, others=others[number] if others else ())
            pairs.append(_with_teacher(pair, taught, selection).cut(read.start, read.stop))
            continue
        notes[f"left out, because {reason}"].append(example.id)

    for note, ids in notes.items():
        log.warning("Training examples: %s %s (%s).", f"{len(ids):,}", note, name_some(ids, 3))
    return pairs


def _occurrences(passage: np.ndarray, span: Span | None, every: bool) -> tuple[Span, ...]:
    assert span is not None
    if not every:
        return (span,)
    first, last = span
    runs = np.lib.stride_tricks.sliding_window_view(passage, last - first + 1)
    starts = np.flatnonzero((runs == passage[first : last + 1]).all(axis=1))
    return tuple((start, start + last - first) for start in starts.tolist())


def _taught(example: Example, table: TokenTable, selection: Selection) -> dict[Span, float]:
    """The soft label's spans in our tokens, best first. Its pieces of one token add up."""
    taught: dict[Span, float] = defaultdict(float)
    overruled = example.unanswerable and not example.is_model_labelled
    for start, end, share in () if overruled or example.is_blank else example.soft_label:
        first, last = covering(table[example.passage].offsets, start, end)
        if 0 <= last - first < (selection.max_answer_tokens or selection.max_passage_tokens):
            taught[first, last] += share
    return taught


def _with_teacher(pair: Pair, taught: dict[Span, float], selection: Selection) -> Pair:
    """Beside a gold answer, the teacher says only where the answer is, not whether there is one."""
    if not taught:
        return pair
    scale = 1.0
    if pair.spans or not selection.no_answer:
        scale = (selection.teacher_share if pair.spans else 1.0) / sum(taught.values())
    shares = [(1 - selection.teacher_share) / len(pair.spans) for _ in pair.spans]
    shares += [scale * share for share in taught.values()]
    target: dict[Span, float] = defaultdict(float)
    for span, share in zip((*pair.spans, *taught), shares, strict=True):
        target[span] += share
    kept = {span: share for span, share in target.items() if share}
    return dataclasses.replace(pair, spans=tuple(kept), shares=tuple(kept.values()))
