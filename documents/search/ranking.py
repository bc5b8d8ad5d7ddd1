"""Reads a search's hits, and ranks the answers of all of them together."""

import json
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from spanreader.documents.passages import Passage
from spanreader.errors import UserError
from spanreader.evaluation.metrics import normalized_words
from spanreader.inference.reader import Reader
from spanreader.inference.search import Answer
from spanreader.preprocessing import limits
from spanreader.preprocessing.text.tokens import is_blank

SPANS_PER_PASSAGE = 3
USUAL_CONFIDENCE = 0.2


class Weights(NamedTuple):
    """Of the three things that `Candidate.evidence` lists."""

    search: float
    logit: float
    probability: float


# By `Reader.has_confidence`. `spanreader benchmark --documents --choose_weights` finds them.
WEIGHTS = {False: Weights(9.0, 0.45, -0.1), True: Weights(5.0, 0.65, -0.2)}


@dataclass(frozen=True)
class Hit:
    passage: Passage
    score: float


@dataclass(frozen=True)
class DocumentAnswer:
    """`passage[start - offset : end - offset] == text`.

    In a plain text file, `offset` is where the passage begins, so `start` and `end` slice the
    file's text. Elsewhere it is 0.
    """

    text: str
    confidence: float | None  # the reader's estimate that it is right, if it was trained for one
    score: float  # its share of the probability, among the answers that were found
    source: str | None
    heading: str | None
    page: int | None
    line: int | None
    start: int
    end: int
    offset: int
    passage: str

    def to_json(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class Candidate:
    answer: Answer
    passage: Passage
    search: float  # the hit's score, as a share of the best hit's

    @property
    def evidence(self) -> tuple[float, float, float]:
        answer = self.answer
        probability = answer.score if answer.confidence is None else answer.confidence
        return self.search, answer.logit, math.log(max(probability, 1e-12))

    @property
    def wording(self) -> str:
        """Equal for answers that differ only in case, punctuation or articles."""
        return " ".join(normalized_words(self.answer.text))


def answer_from_hits(
    reader: Reader,
    question: str,
    hits: Iterable[str | Mapping[str, Any]],
    top_k: int = 1,
    *,
    min_confidence: float | None = None,
) -> list[DocumentAnswer]:
    """The best answers in the passages that a search engine of your own found.

    A hit is a text, or a mapping with its "text" and, if known, its "score" (higher is better),
    "source", "heading", "page" and "line". Every hit is read.
    """
    if isinstance(hits, str | Mapping):
        raise UserError("The hits are one text or mapping. Give a list of them.")
    given = [{"text": hit} if isinstance(hit, str) else hit for hit in hits]
    checked = [_checked(fields, number) for number, fields in enumerate(given, start=1)]
    if len({"score" in fields for fields in given}) > 1:
        raise UserError("Only some hits have a score. Give one for every hit, or for none.")
    return best_answers(reader, question, checked, top_k, min_confidence)


def _checked(fields: Mapping[str, Any], number: int) -> Hit:
    if not isinstance(fields, Mapping) or not isinstance(fields.get("text"), str):
        raise UserError(f'Hit {number} has no text. Give a string, or a mapping with a "text".')
    score = fields.get("score", 1.0)
    if not isinstance(score, numbers.Real) or not 0 <= float(score) < math.inf:
        raise UserError(
            f"Hit {number} has the score {score!r}. Give 0 or more, where higher is better."
        )
    places = {key: fields[key] for key in ("source", "heading", "page", "line") if key in fields}
    return Hit(Passage(fields["text"], **places), float(score))


def best_answers(
    reader: Reader, question: str, hits: Sequence[Hit], top_k: int, min_confidence: float | None
) -> list[DocumentAnswer]:
    check_question(question)
    check_options(reader, top_k, min_confidence)
    candidates = read_hits(reader, question, hits, max(top_k, SPANS_PER_PASSAGE))
    answers = rank(candidates, WEIGHTS[reader.has_confidence])
    return [x for x in answers if (x.confidence or 0) >= (min_confidence or 0)][:top_k]


def check_question(question: str) -> None:
    if is_blank(question):
        raise UserError("The question is empty or invisible. Give at least one word.")
    limits.check_question(question, "Input 1")


def check_options(reader: Reader, top_k: int, min_confidence: float | None) -> None:
    reader.answer_batch([], top_k, min_confidence=min_confidence)


def usual_confidence(reader: Reader) -> float | None:
    """Below it, the command and the page say that they found no answer."""
    return USUAL_CONFIDENCE if reader.has_confidence else None


def read_hits(reader: Reader, question: str, hits: Sequence[Hit], spans: int) -> list[Candidate]:
    best = max((hit.score for hit in hits), default=0) or 1
    found = reader.answer_batch([(question, x.passage.text) for x in hits], spans, distinct=True)
    return [
        Candidate(answer, hit.passage, hit.score / best)
        for hit, answers in zip(hits, found, strict=True)
        for answer in answers
        if answer.text not in hit.passage.headers  # it names the cell that was asked for
    ]


def shares(candidates: Sequence[Candidate], weights: np.ndarray) -> np.ndarray:
    """One softmax over the candidates, for each row of weights: (..., 3) -> (..., candidates)."""
    scores = weights @ np.array([each.evidence for each in candidates]).T
    raised = np.exp(scores - scores.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


def rank(candidates: Sequence[Candidate], weights: Weights) -> list[DocumentAnswer]:
    """Equal answers add their shares, and are shown at the place that has the largest."""
    if not candidates:
        return []
    equals: dict[str, list[tuple[float, Candidate]]] = {}
    for share, each in zip(shares(candidates, np.array(weights)).tolist(), candidates, strict=True):
        equals.setdefault(each.wording, []).append((share, each))
    answers = [
        _placed(max(group, key=lambda pair: pair[0])[1], sum(share for share, _ in group))
        for group in equals.values()
    ]
    return sorted(answers, key=lambda answer: -answer.score)


def _placed(candidate: Candidate, score: float) -> DocumentAnswer:
    answer, passage = candidate.answer, candidate.passage
    return DocumentAnswer(
        text=answer.text,
        confidence=answer.confidence,
        score=score,
        source=passage.source,
        heading=passage.heading,
        page=passage.page,
        line=passage.line,
        start=passage.offset + answer.start,
        end=passage.offset + answer.end,
        offset=passage.offset,
        passage=passage.text,
    )
