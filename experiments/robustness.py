"""Scores a reader on careless typing, whole articles and absent answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spanreader.errors import UserError
from spanreader.evaluation.bootstrap import paired_test, with_intervals
from spanreader.evaluation.reliability import (
    calibration_error,
    reliability,
    roc_area,
)
from spanreader.evaluation.scoring import best_answers, certainty
from spanreader.evaluation.system import score_predictions
from spanreader.inference.reader import Reader
from spanreader.inference.search import Answer
from spanreader.preprocessing.articles import paragraphs_by_title, with_whole_articles
from spanreader.preprocessing.examples import Example

QUESTIONS, ARTICLE_QUESTIONS = 2000, 200
_RIGHT_F1 = 0.5


def measure_robustness(
    reader: Reader,
    examples: Sequence[Example],
    *,
    questions: int = QUESTIONS,
    article_questions: int = ARTICLE_QUESTIONS,
) -> dict[str, Any]:
    """On a fixed draw of the answerable questions. `docs/scoring.md` defines each figure.

    Args:
        examples: a whole labelled file, whose titles say which paragraphs make an article.
        article_questions: how many of the drawn questions are also asked of their whole article.
    """
    if questions < 1 or article_questions < 0:
        raise UserError("--questions must be at least 1, and --article_questions at least 0.")
    order = np.random.default_rng(0).permutation(len(examples))
    drawn = [index for index in order if examples[index].answers][:questions]
    plain = [examples[index] for index in drawn]
    others, absent = _other_paragraphs(plain, paragraphs_by_title(examples))
    if not absent:
        raise UserError(
            "No question has both an answer and another paragraph without it under the same "
            "title. Give a file of articles, as SQuAD's are."
        )

    read = _remembering(reader)
    base = score_predictions(plain, read(plain))

    def changed(cases: Sequence[Example]) -> dict[str, Any]:
        """Beside the same questions as written."""
        count, scores = len(cases), score_predictions(cases, read(cases))
        test = paired_test(cases, scores - base[:count])
        change = {"f1_change": test["f1_difference"], "f1_change_interval": test["f1_interval"]}
        return with_intervals(cases, scores) | change

    found: dict[str, Any] = {
        "plain": with_intervals(plain, base),
        "typed_question": changed(
            [replace(x, question=x.question.lower().replace("?", "")) for x in plain]
        ),
        "lower_case": changed(
            [replace(x, question=x.question.lower(), passage=x.passage.lower()) for x in plain]
        ),
    }
    if few := drawn[:article_questions]:
        articles = with_whole_articles(examples)
        found["article_paragraphs"] = with_intervals(plain[: len(few)], base[: len(few)])
        found["whole_article"] = changed([articles[index] for index in few])

    own = np.array(list(map(certainty, read(plain))))
    elsewhere, without = (list(map(certainty, read(list(x.values())))) for x in (others, absent))
    right = base[list(absent), 1] >= _RIGHT_F1
    bins = reliability([*own[list(absent)], *without], [*right, *[False] * len(without)])
    return found | {
        "judged_by": "confidence" if reader.has_confidence else "score",
        "own_paragraph_auc": roc_area(own[list(others)], elsewhere),
        "calibration_error": calibration_error(bins),
        "reliability": bins,
    }


def _other_paragraphs(
    examples: Sequence[Example], paragraphs: Mapping[str, Sequence[str]]
) -> tuple[dict[int, Example], dict[int, Example]]:
    """By index, each question on another paragraph of its article: any, and one with no answer."""
    others: dict[int, Example] = {}
    absent = {}
    random = np.random.default_rng(1)
    for index, example in enumerate(examples):
        article = paragraphs[example.title]
        for number in random.permutation(len(article)):
            if (passage := article[number]) != example.passage:
                moved = replace(example, passage=passage, span=None)
                others.setdefault(index, moved)
                if not any(answer.lower() in passage.lower() for answer in example.answers):
                    absent[index] = moved
                    break
    return others, absent


def _remembering(reader: Reader) -> Callable[[Sequence[Example]], list[Answer]]:
    known: dict[Example, Answer] = {}

    def read(examples: Sequence[Example]) -> list[Answer]:
        if new := [example for example in examples if example not in known]:
            known.update(zip(new, best_answers(reader, new), strict=True))
        return [known[example] for example in examples]

    return read
