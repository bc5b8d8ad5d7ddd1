"""Reranks a search's hits, reads them, and orders the answers by their chance of being right."""

import json
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from spanreader import runtime
from spanreader.documents.passages import Passage
from spanreader.documents.search import confidence
from spanreader.documents.search.confidence import Candidate, Evidence, Weights
from spanreader.documents.search.hits import Hit, is_heading_alone, titled_text
from spanreader.documents.search.models import SearchModels, search_models
from spanreader.errors import UserError, option
from spanreader.evaluation.metrics import normalized_words
from spanreader.inference.parallel import in_parallel
from spanreader.inference.reader import Reader
from spanreader.preprocessing import limits
from spanreader.preprocessing.text.tokens import is_blank

DEFAULT_MIN_CONFIDENCE = 0.5
SPANS_PER_PASSAGE = 3
# A wrong phrase misleads more than a passage that the person reads. So the best phrase must have
# this many times the odds that `min_confidence` asks for, or else its passage is shown.
PHRASE_ODDS = 2


@dataclass(frozen=True)
class DocumentAnswer:
    """`passage[start - offset : end - offset] == text`.

    In a plain text file, `offset` is where the passage begins, so `start` and `end` slice the
    file's text. Elsewhere it is 0.
    """

    text: str
    confidence: float  # the chance that it is right, which orders the answers
    score: float  # the same number
    source: str | None
    heading: str | None
    page: int | None
    line: int | None
    start: int
    end: int
    offset: int
    passage: str
    kind: Literal["phrase", "passage"] = "phrase"  # With "passage", `text` is all of it.

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def answer_from_hits(
    reader: Reader,
    question: str,
    hits: Iterable[str | Mapping[str, Any]],
    top_k: int = 1,
    *,
    min_confidence: float | None = None,
    meaning: bool | None = None,
) -> list[DocumentAnswer]:
    """The best answers in the passages that a search engine of your own found.

    A hit is a text, or a mapping with its "text" and, if known, its "score" (higher is better),
    "source", "heading", "page" and "line". Every hit is read. The options are `Collection`'s.
    """
    if isinstance(hits, str | Mapping):
        raise UserError("The hits are one text or mapping. Give a list of them.")
    given = [{"text": hit} if isinstance(hit, str) else hit for hit in hits]
    checked = [_checked(fields, number) for number, fields in enumerate(given, start=1)]
    if len({"score" in fields for fields in given}) > 1:
        raise UserError("Only some hits have a score. Give one for every hit, or for none.")
    check_question(question)
    check_options(top_k, min_confidence)
    if checked and (models := search_models(meaning)[0]):
        checked = reranked(models, question, checked, runtime.usable_cores())
    return best_answers(reader, question, checked, top_k, min_confidence)


def _checked(fields: Mapping[str, Any], number: int) -> Hit:
    if not isinstance(fields, Mapping) or not isinstance(fields.get("text"), str):
        raise UserError(f'Hit {number} has no text. Give a string, or a mapping with a "text".')
    limits.check_passage(fields["text"], f"Hit {number}")
    score = fields.get("score", 1.0)
    if not isinstance(score, numbers.Real) or not 0 <= float(score) < math.inf:
        raise UserError(
            f"Hit {number} has the score {score!r}. Give 0 or more, where higher is better."
        )
    places = {key: fields[key] for key in ("source", "heading", "page", "line") if key in fields}
    return Hit(Passage(fields["text"], **places), float(score))


def check_question(question: str) -> None:
    if is_blank(question):
        raise UserError("The question is empty or invisible. Give at least one word.")
    limits.check_question(question, "Cannot search")


def check_options(top_k: int, min_confidence: float | None) -> None:
    if top_k < 1:
        raise UserError(f"{option('top_k')} must be at least 1, not {top_k}.")
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise UserError(f"{option('min_confidence')} must be from 0 to 1, not {min_confidence}.")


def reranked(models: SearchModels, question: str, hits: Sequence[Hit], threads: int) -> list[Hit]:
    def judged(hit: Hit) -> Hit:
        return replace(hit, relevance=models.relevance(question, titled_text(hit.passage)))

    return sorted(in_parallel(judged, hits, threads), key=lambda hit: -(hit.relevance or 0))


def best_answers(
    reader: Reader, question: str, hits: Sequence[Hit], top_k: int, min_confidence: float | None
) -> list[DocumentAnswer]:
    if not (candidates := read_hits(reader, question, hits, max(top_k, SPANS_PER_PASSAGE))):
        return []
    evidence = confidence.evidence_for(question, candidates)
    weights = confidence.fitted_weights()[confidence.setting_of(evidence[0])]
    return rank(candidates, evidence, weights, min_confidence)[:top_k]


def read_hits(
    reader: Reader, question: str, hits: Sequence[Hit], spans: int = SPANS_PER_PASSAGE
) -> list[Candidate]:
    """Each hit's best spans, best first. The reader sees the title, which is never an answer."""
    hits = [x for x in hits if not is_blank(x.passage.text) and not is_heading_alone(x.passage)]
    texts = [titled_text(hit.passage) for hit in hits]
    found = reader.answer_batch([(question, text) for text in texts], 2 * spans, distinct=True)
    candidates = []
    for hit, text, answers in zip(hits, texts, found, strict=True):
        title = len(text) - len(hit.passage.text)
        # A table's header names the cell that was asked for.
        kept = [x for x in answers if x.start >= title and x.text not in hit.passage.headers]
        candidates += [
            Candidate(hit, replace(x, start=x.start - title, end=x.end - title), place == 0)
            for place, x in enumerate(kept[:spans])
        ]
    return candidates


def rank(
    candidates: Sequence[Candidate],
    evidence: Sequence[Evidence],
    weights: Mapping[str, Weights],
    min_confidence: float | None,
) -> list[DocumentAnswer]:
    """Phrases if the best one is sure enough, or else whole passages. The likeliest is first."""
    least = DEFAULT_MIN_CONFIDENCE if min_confidence is None else min_confidence
    phrases, passages = [], []
    chances = confidence.chances(candidates, evidence, weights)
    for each, (of_passage, of_phrase) in zip(candidates, chances, strict=True):
        passage, answer = each.hit.passage, each.answer
        phrases.append(_placed(passage, answer.start, answer.end, of_phrase, "phrase"))
        if each.is_first:
            passages.append(_placed(passage, 0, len(passage.text), of_passage, "passage"))
    best = max((each.confidence for each in phrases), default=0)
    is_sure = best * (1 - least) >= PHRASE_ODDS * least * (1 - best)
    distinct: dict[str, DocumentAnswer] = {}
    for found in sorted(phrases if is_sure else passages, key=lambda x: -x.confidence):
        # Answers that differ only in case, punctuation or articles are shown once.
        distinct.setdefault(" ".join(normalized_words(found.text)), found)
    return [each for each in distinct.values() if each.confidence >= least]


def _placed(
    passage: Passage, start: int, end: int, chance: float, kind: Literal["phrase", "passage"]
) -> DocumentAnswer:
    written = passage.as_written
    return DocumentAnswer(
        text=written[start:end],
        confidence=chance,
        score=chance,
        source=passage.source,
        heading=passage.heading,
        page=passage.page,
        line=passage.line,
        start=passage.offset + start,
        end=passage.offset + end,
        offset=passage.offset,
        passage=written,
        kind=kind,
    )
