"""Where an answer lies in its passage, and what kind of error that makes it."""

import bisect
import functools
from typing import Any, NamedTuple

from spanreader.evaluation.metrics import normalized_words
from spanreader.evaluation.predictions import Prediction, text_of
from spanreader.inference.search import Answer
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.formats.locating import Locator, Span

KINDS = {
    "right": "An exact match",
    "wrong boundary": "Overlaps a gold answer, holds one, or is part of one",
    "right sentence": "Other words of a gold answer's sentence",
    "wrong sentence": "Words of another sentence",
    "abstained": "No answer, where there is one",
    "should abstain": "An answer, where there is none",
    "not in passage": "The prediction, or the gold answer, was not found",
    "missing": "The predictions file lacks the question",
}
_ABBREVIATIONS = "c ca co dr e.g etc fig gen i.e inc jr mr mrs ms mt prof rev st u.k u.s v vs"


class Diagnosis(NamedTuple):
    kind: str
    predicted: Span | None
    gold: list[Span]


def diagnose(example: Example, prediction: Prediction, exact_match: float) -> Diagnosis:
    """A text without offsets is taken to be its occurrence nearest to the first gold answer."""
    find, near = _locator(example.passage).find, example.span[0] if example.span else None
    found = (find(answer, near) for answer in dict.fromkeys(example.answers))
    gold = list(dict.fromkeys(filter(None, [example.span, *found])))
    text = text_of(prediction)
    if not text or text.isspace():
        span = None
    elif isinstance(prediction, Answer):
        span = prediction.start, prediction.end
    else:
        span = find(text, near)
    return Diagnosis("right" if exact_match else _error(example, text, span, gold), span, gold)


def _error(example: Example, text: str | None, span: Span | None, gold: list[Span]) -> str:
    if text is None:
        return "missing"
    if example.unanswerable:
        return "should abstain"
    if not text.strip():
        return "abstained"
    if any(_one_holds_other(text, answer) for answer in example.answers):
        return "wrong boundary"
    if span is None or not gold:
        return "not in passage"
    if any(start < span[1] and span[0] < end for start, end in gold):
        return "wrong boundary"
    sentences = _sentences(example.passage, span)
    shared = any(sentences & _sentences(example.passage, each) for each in gold)
    return "right sentence" if shared else "wrong sentence"


def _one_holds_other(*texts: str) -> bool:
    shorter, longer = sorted((" ".join(normalized_words(text)) for text in texts), key=len)
    return bool(shorter) and f" {shorter} " in f" {longer} "


def _sentences(passage: str, span: Span) -> set[int]:
    """The numbers of those that the span touches."""
    first, last = (bisect.bisect(_sentence_starts(passage), at) for at in (span[0], span[1] - 1))
    return set(range(first, last + 1))


@functools.lru_cache(1)  # a passage's questions come together
def _locator(passage: str) -> Locator:
    return Locator(passage)


@functools.lru_cache(1)
def _sentence_starts(passage: str) -> list[int]:
    return [start for start, _ in _splitter().span_tokenize(passage)]


@functools.cache
def _splitter() -> Any:
    from nltk.tokenize import punkt  # slow to import

    # NLTK's trained English model would have to be downloaded.
    parameters = punkt.PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    return punkt.PunktSentenceTokenizer(parameters)
