"""Turns examples into what the model trains on, and counts what that costs."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanreader.preprocessing.examples import Example, name_some
from spanreader.preprocessing.tokens import TokenTable, covering
from spanreader.preprocessing.windows import window_holding

log = logging.getLogger(__name__)

USUAL_ANSWER_TOKENS = 15


@dataclass(frozen=True, slots=True)
class Pair:
    """One row of a batch."""

    passage: np.ndarray  # form ids
    question: np.ndarray
    spans: tuple[tuple[int, int], ...] = ()  # first and last token of each target


@dataclass(frozen=True)
class Selection:
    """The settings that decide which tokens are trained on."""

    max_passage_tokens: int
    max_question_tokens: int
    windows: bool = False
    drop_longest: float = 0.0
    max_answer_tokens: int | None = None
    spread_target: bool = False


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
) -> list[Pair]:
    """`spans` are the examples' `gold_tokens`."""
    size = selection.max_passage_tokens
    passages = [table[example.passage].forms for example in examples]
    longest = int(np.quantile(list(map(len, passages)), 1 - selection.drop_longest))
    pairs, notes = [], defaultdict(list)

    for example, passage, span in zip(examples, passages, spans, strict=True):
        if span is None:
            notes["left out, being empty or without their answer"].append(example.id)
            continue
        first, last = span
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
            passage, first, last = passage[read], first - read.start, last - read.start
            targets = _occurrences(passage, first, last) if selection.spread_target else None
            question = question[: selection.max_question_tokens]
            pairs.append(Pair(passage, question, targets or ((first, last),)))
            continue
        notes[f"left out, because {reason}"].append(example.id)

    for note, ids in notes.items():
        log.warning("Training examples: %s %s (%s).", f"{len(ids):,}", note, name_some(ids, 3))
    return pairs


def _occurrences(passage: np.ndarray, first: int, last: int) -> tuple[tuple[int, int], ...]:
    runs = np.lib.stride_tricks.sliding_window_view(passage, last - first + 1)
    starts = np.flatnonzero((runs == passage[first : last + 1]).all(axis=1))
    return tuple((start, start + last - first) for start in starts.tolist())
