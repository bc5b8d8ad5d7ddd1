"""The chance that a phrase, or its whole passage, rightly answers a question about a folder.

One logistic regression gives the chance that a passage holds the answer, and another the chance
that a phrase is the answer if its passage holds it. Both weigh what the search, the cross-encoder
and the reader say. `spanreader benchmark --documents=FOLDER --fit=FILE` writes `confidence.json`.
"""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanreader import storage
from spanreader.documents.search.function_words import FUNCTION_WORDS
from spanreader.documents.search.hits import Hit, titled_text
from spanreader.inference.search import Answer
from spanreader.preprocessing.text.stems import stem

WEIGHTS_FILE = Path(__file__).with_name("confidence.json")

Evidence = dict[str, float]  # Every entry is higher for a better answer, and is of about unit size.
Labelled = tuple[Evidence, bool]  # and whether the answer is right
Weights = Mapping[str, float]  # for each entry of the evidence, and a "bias"

_LEAST_PROBABILITY = 1e-4
_WIDEST_LOGIT_GAP = 20
_WIDEST_LEAD = 8  # in the cross-encoder's logits


@dataclass(frozen=True)
class Candidate:
    hit: Hit
    answer: Answer  # with offsets into the passage's own text
    is_first: bool = True  # The reader's best span speaks for its passage too.


def evidence_for(question: str, candidates: Sequence[Candidate]) -> list[Evidence]:
    """Readers differ in the size of their logits, so only probabilities and gaps are used."""
    best_score = max(each.hit.score for each in candidates) or 1
    # A copy of a passage in another file is no rival to it.
    by_text = {each.hit.passage.text: each.hit.relevance or 0.0 for each in reversed(candidates)}
    best_relevance, runner_up, *_ = [*sorted(by_text.values(), reverse=True), -math.inf]
    best_logit = max(each.answer.logit for each in candidates)
    asked, stems_of = _stems(question), functools.cache(_stems)
    found = []
    for each in candidates:
        hit, answer, said = each.hit, each.answer, _stems(each.answer.text)
        shared = asked & stems_of(titled_text(hit.passage))
        evidence = {
            "search_share": 2 * (hit.score / best_score - 1),
            "question_words_found": 3 * len(shared) / max(1, len(asked)) - 2,
            "answer_words_new": len(said - asked) / max(1, len(said)) - 1,
            "span_share": math.log(max(answer.score, _LEAST_PROBABILITY)) / 2,
            "span_logit_gap": max(answer.logit - best_logit, -_WIDEST_LOGIT_GAP) / 4,
        }
        if answer.confidence is not None:
            evidence["reader_confidence"] = _log_odds(answer.confidence) / 2
        if hit.relevance is not None:
            evidence["relevance"] = hit.relevance / 4
            evidence["relevance_gap"] = (hit.relevance - best_relevance) / 4
            evidence["relevance_lead"] = min(max(hit.relevance - runner_up, 0), _WIDEST_LEAD) / 4
        found.append(evidence)
    return found


def setting_of(evidence: Evidence) -> str:
    """There is one set of weights for each mix of the two parts that may be missing."""
    search = "meaning" if "relevance" in evidence else "words"
    return f"{search}, reader with{'' if 'reader_confidence' in evidence else 'out'} confidence"


def chances(
    candidates: Sequence[Candidate], evidence: Sequence[Evidence], weights: Mapping[str, Weights]
) -> Iterator[tuple[float, float]]:
    """For each candidate, that its passage is right, and that its phrase is."""
    passage = 0.0
    for each, facts in zip(candidates, evidence, strict=True):
        if each.is_first:
            passage = _probability(facts, weights["passage"])
        yield passage, passage * _probability(facts, weights["phrase"])


def _probability(evidence: Evidence, weights: Weights) -> float:
    return float(np.exp(-np.logaddexp(0, -_logit(evidence, weights))))


def _logit(evidence: Evidence, weights: Weights) -> float:
    return weights["bias"] + sum(weights[name] * value for name, value in evidence.items())


@functools.cache
def fitted_weights() -> Mapping[str, Mapping[str, Weights]]:
    """By setting, and then for "passage" and for "phrase"."""
    return storage.read_json(WEIGHTS_FILE)


def fit_for_the_best(questions: Sequence[Sequence[Labelled]]) -> dict[str, float]:
    """Every question's rivals teach the order, and then its best one alone sets the scale.

    The best one is what people see, and it is right more often than a loser with equal evidence.
    """
    weights = fit_weights([example for rivals in questions for example in rivals])
    best = [max(rivals, key=lambda each: _logit(each[0], weights)) for rivals in questions]
    scaling = fit_weights([({"logit": _logit(facts, weights)}, right) for facts, right in best])
    scaled = {name: weight * scaling["logit"] for name, weight in weights.items()}
    scaled["bias"] += scaling["bias"]
    return {name: round(weight, 3) for name, weight in scaled.items()}


def fit_weights(labelled: Sequence[Labelled]) -> dict[str, float]:
    """No weight is negative, so that no reader is trusted less for being sure."""
    examples, right = zip(*labelled, strict=True)
    names = ["bias", *examples[0]]
    inputs = np.array([[1.0, *(each[name] for name in names[1:])] for each in examples])
    used = np.ones(len(names), bool)
    while True:
        weights = np.zeros(len(names))
        weights[used] = _logistic_regression(inputs[:, used], np.array(right, float))
        if weights[1:].min() >= 0:
            return dict(zip(names, weights.round(3).tolist(), strict=True))
        used[1 + weights[1:].argmin()] = False


def _logistic_regression(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """With a unit normal prior. Steps follow a bound on the curvature, and so cannot overshoot."""
    weights = np.zeros(inputs.shape[1])
    step = np.linalg.inv(inputs.T @ inputs / 4 + np.eye(len(weights)))
    for _ in range(1000):
        errors = targets - np.exp(-np.logaddexp(0, -inputs @ weights))
        weights += step @ (inputs.T @ errors - weights)
    return weights


def _log_odds(chance: float) -> float:
    chance = min(max(chance, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
    return math.log(chance / (1 - chance))


def _stems(text: str) -> set[str]:
    return {stem(word) for word in set(re.findall(r"\w+", text.lower())) - FUNCTION_WORDS}
