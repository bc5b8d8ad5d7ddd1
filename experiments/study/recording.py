"""The scores of a record: from a network, from answers, or from an ensemble's members."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spanreader import storage
from spanreader.evaluation import groups
from spanreader.evaluation.bootstrap import with_intervals
from spanreader.evaluation.metrics import has_unanswerable, summarize
from spanreader.evaluation.predictions import Prediction
from spanreader.evaluation.system import score_predictions
from spanreader.experiments.study import records
from spanreader.inference.network import Network
from spanreader.inference.reader import ENSEMBLE_SPANS
from spanreader.inference.search import NO_ANSWER, Answer, Reading, combine
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.text.tokens import token_offsets

RULES = ("argmax", "search")
Rankings = list[list[Answer]]


def score_part(
    network: Network, examples: Sequence[Example], rules: Sequence[str], detailed: bool = False
) -> tuple[dict[str, Any], dict[str, Rankings]]:
    """The scores and the best spans, by each rule, from one reading of each passage.

    As in `evaluate`, the network abstains below its threshold if some questions have no answer.
    """
    threshold = (network.threshold or 0) if has_unanswerable(examples) else 0
    readings = network.read([(example.question, example.passage) for example in examples])
    pick = {
        "argmax": Reading.separate_argmax,
        "search": lambda reading: reading.best_spans(network.config.answer_limit, ENSEMBLE_SPANS),
    }
    scores, rankings = {}, {}
    for rule in rules:
        found: Rankings = [pick[rule](reading) if reading else [] for reading in readings]
        rankings[rule] = [
            x if x and (x[0].confidence or 0) >= threshold else [NO_ANSWER] for x in found
        ]
        scores[rule] = score_answers(examples, [ranking[0] for ranking in rankings[rule]], detailed)
    return scores, rankings


def score_answers(
    examples: Sequence[Example], answers: Sequence[Prediction], detailed: bool = True
) -> dict[str, Any]:
    """F1 and exact match with their intervals. `detailed` adds them by kind of question."""
    scores = score_predictions(examples, answers)
    if not detailed:
        return with_intervals(examples, scores)

    def by(group_of: Callable[[Example], str], names: Sequence[str]) -> dict[str, Any]:
        labels = np.array([group_of(example) for example in examples])
        return {
            name: {**summarize(scores[labels == name]), "questions": int(sum(labels == name))}
            for name in names
            if name in labels
        }

    first = [replace(example, answers=example.answers[:1]) for example in examples]
    return with_intervals(examples, scores) | {
        "first_reference": summarize(score_predictions(first, answers)),
        "by_question_word": by(groups.question_word, groups.QUESTION_WORDS),
        "by_answer_length": by(groups.answer_length, groups.ANSWER_LENGTHS),
    }


def ensemble_answers(
    folders: Sequence[Path], weights: Sequence[float] | None, dev: Sequence[Example]
) -> list[Answer]:
    passages = [example.passage for example in dev]
    rankings = [records.read_rankings(folder, passages) for folder in folders]
    return [combine(each, weights)[0] for each in zip(*rankings, strict=True)]


def member_weights(members: Sequence[records.Record]) -> list[float]:
    """The best member on validation has weight 1, and one that is two F1 points behind has 0.5."""
    scores = [member["scores"]["validation"]["search"]["f1"] for member in members]
    return [0.5 ** ((max(scores) - score) / 2) for score in scores]


def record_lengths(examples: Sequence[Example], tokenizer: str, results_dir: Path) -> None:
    """How many questions have a passage, a question or an answer of each length in tokens."""
    texts = {
        "passage": Counter(example.passage for example in examples),
        "question": Counter(example.question for example in examples),
        "answer": Counter(example.answers[0] for example in examples if example.answers),
    }
    histograms = {}
    for name, counts in texts.items():
        lengths: Counter[int] = Counter()
        for text, count in counts.items():
            lengths[len(token_offsets(text, tokenizer))] += count
        histograms[name] = [lengths[length] for length in range(max(lengths) + 1)]
    storage.write_json(results_dir / records.LENGTHS_FILE, histograms)
