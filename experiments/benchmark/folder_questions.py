"""Scores `ask` on a folder and a file of questions about it, and fits its confidence to them."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from spanreader.documents.collection import PASSAGES_READ, Collection
from spanreader.documents.search import confidence
from spanreader.documents.search.confidence import Candidate, Evidence, Labelled, Weights
from spanreader.documents.search.ranking import (
    DEFAULT_MIN_CONFIDENCE,
    DocumentAnswer,
    rank,
    read_hits,
)
from spanreader.errors import UserError
from spanreader.evaluation.metrics import score_answer
from spanreader.experiments.study.table_formats import Table
from spanreader.preprocessing import limits
from spanreader.preprocessing.formats.columns import Columns
from spanreader.preprocessing.formats.layouts import read_raw_examples
from spanreader.preprocessing.text.tokens import is_blank

_RIGHT_F1 = 0.7  # At 0.5, "April 2019" would pass for "April 2020".
_LEVELS = sorted({0.0, 0.4, DEFAULT_MIN_CONFIDENCE, 0.6, 0.8})
_BANDS = (DEFAULT_MIN_CONFIDENCE, 0.7, 0.85, 1.0)

AllWeights = Mapping[str, Mapping[str, Weights]]


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[str, ...]  # Any one of them is right. With none, the folder does not tell.
    quote: str = ""  # a few words that the right passage has, besides an answer
    group: str = ""

    def accepts_phrase(self, phrase: str) -> bool:
        return self._is_answered_in(phrase) or score_answer(phrase, self.answers)[1] >= _RIGHT_F1

    def accepts_passage(self, passage: str) -> bool:
        return self._is_answered_in(passage) and (not self.quote or _contains(passage, self.quote))

    def accepts(self, answer: DocumentAnswer) -> bool:
        return (self.accepts_phrase if answer.kind == "phrase" else self.accepts_passage)(
            answer.text
        )

    def _is_answered_in(self, text: str) -> bool:
        return any(_contains(text, answer) for answer in self.answers)


def _contains(text: str, part: str) -> bool:
    """As whole words, whatever the case and the punctuation."""
    whole, words = (" ".join(re.findall(r"\w+", each.casefold())) for each in (text, part))
    return f" {words} " in f" {whole} " if words else part.strip() in text


class _OptionalPassage(Columns):
    """Data files need a passage. Where this file has none, the question's own column stands in."""

    def roles(self, names: Iterable[str]) -> dict[str, str]:
        roles = super().roles(names)
        return {"passage": roles["question"]} | roles if "question" in roles else roles


def read_questions(path: Path) -> list[Question]:
    """Any layout of a data file will do. Its passages are the quotes, and its titles the groups."""
    questions = []
    for row in read_raw_examples(path, _OptionalPassage()):
        limits.check_question(row.question, place := f"{path}, question {row.id!r}")
        if is_blank(row.question):
            raise UserError(f"{place} is empty. Fill it in, or remove its row.")
        answers = tuple(answer for answer in row.answers if not is_blank(answer))
        quote = "" if row.passage == row.question else row.passage.strip()
        questions.append(Question(row.question, answers, quote, row.title))
    if not any(question.answers for question in questions):
        raise UserError(f"{path} has no question with an answer. Add a column named answer.")
    return questions


class Asked(NamedTuple):
    """All that is known of a question before the confidence is applied."""

    question: Question
    passages: list[str]  # that were read, best first
    candidates: list[Candidate]
    evidence: list[Evidence]

    def best_answer(self, weights: AllWeights, least: float) -> DocumentAnswer | None:
        if not self.candidates:
            return None
        chosen = weights[confidence.setting_of(self.evidence[0])]
        return next(iter(rank(self.candidates, self.evidence, chosen, least)), None)


def ask_each(documents: Collection, questions: Sequence[Question]) -> list[Asked]:
    """Takes the steps of `Collection.ask` up to the last, so that any weights can then be tried."""
    asked = []
    for question in tqdm(questions, "Asking", unit=" questions", leave=False, disable=None):
        hits = documents.hits(question.text, PASSAGES_READ)
        candidates = read_hits(documents.reader, question.text, hits)
        evidence = confidence.evidence_for(question.text, candidates) if candidates else []
        asked.append(Asked(question, [hit.passage.text for hit in hits], candidates, evidence))
    return asked


def fit_confidence(asked: Iterable[Asked]) -> dict[str, dict[str, dict[str, float]]]:
    """The weights for readers without a confidence are fitted with this reader's left out."""
    rivals: dict[tuple[str, str], dict[int, list[Labelled]]] = {}  # by setting, kind and question
    for number, (question, _, candidates, evidence) in enumerate(asked):
        for each, facts in zip(candidates, evidence, strict=True):
            is_right = question.accepts_passage(each.hit.passage.text)
            labels = {"passage": is_right} if each.is_first else {}
            if is_right:
                labels["phrase"] = question.accepts_phrase(each.answer.text)
            fewer = {name: value for name, value in facts.items() if name != "reader_confidence"}
            for given, kind in itertools.product([facts, fewer], labels):
                by_question = rivals.setdefault((confidence.setting_of(given), kind), {})
                by_question.setdefault(number, []).append((given, labels[kind]))
    weights: dict[str, dict[str, dict[str, float]]] = {}
    for (setting, kind), found in sorted(rivals.items()):
        weights.setdefault(setting, {})[kind] = confidence.fit_for_the_best(list(found.values()))
    if not weights or any(len(each) < 2 for each in weights.values()):
        raise UserError(
            "No question's right passage was found. Check the questions and the folder."
        )
    return weights


def score_tables(asked: Sequence[Asked], weights: AllWeights) -> list[Table]:
    """By group of questions, by `min_confidence`, and by the confidence that was shown."""
    groups = {"All": asked}
    for name in dict.fromkeys(each.question.group for each in asked if each.question.group):
        groups[f"Only {name}"] = [each for each in asked if each.question.group == name]
    search = ["Right passage first", f"In the first {PASSAGES_READ}"]
    outcome = ["Answered rightly", "By a phrase", "Refused rightly", "Right, of those shown"]
    by_group = [
        [name, *_search_cells(some), *_outcome_cells(some, weights, DEFAULT_MIN_CONFIDENCE)]
        for name, some in groups.items()
    ]
    by_level = [[f"{least:g}", *_outcome_cells(asked, weights, least)] for least in _LEVELS]
    shown = [(x.question, x.best_answer(weights, DEFAULT_MIN_CONFIDENCE)) for x in asked]
    by_band = [
        [
            f"{low:.0%} to {high:.0%}",
            _share([x.accepts(y) for x, y in shown if y and low < y.confidence <= high]),
        ]
        for low, high in itertools.pairwise(_BANDS)
    ]
    return [
        [["Questions", *search, *outcome], *by_group],
        [["`min_confidence`", *outcome], *by_level],
        [["Confidence shown", "Right"], *by_band],
    ]


def _search_cells(asked: Sequence[Asked]) -> list[str]:
    right = [list(map(x.question.accepts_passage, x.passages)) for x in asked if x.question.answers]
    return [_share([any(each[:count]) for each in right]) for count in (1, PASSAGES_READ)]


def _outcome_cells(asked: Sequence[Asked], weights: AllWeights, least: float) -> list[str]:
    found = [(each.question, each.best_answer(weights, least)) for each in asked]
    kinds = [
        answer.kind if answer and x.accepts(answer) else None for x, answer in found if x.answers
    ]
    return [
        _share([kind is not None for kind in kinds]),
        _share([kind == "phrase" for kind in kinds]),
        _share([answer is None for x, answer in found if not x.answers]),
        _share([x.accepts(answer) for x, answer in found if answer]),
    ]


def _share(outcomes: Sequence[bool]) -> str:
    if not outcomes:
        return ""
    return f"{sum(outcomes) / len(outcomes):.0%} ({sum(outcomes)} of {len(outcomes)})"
