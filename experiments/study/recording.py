"""The scores of a record: from a reader, or from the records of an ensemble's members."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.experiments.study import records
from spanreader.experiments.study.declared import Ensemble
from spanreader.experiments.study.intervals import breakdowns, scores_with_intervals
from spanreader.experiments.study.planning import member_sources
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
    """The scores and the best spans, by each rule, from one reading of each passage."""
    readings = network.read([(example.question, example.passage) for example in examples])
    pick = {
        "argmax": Reading.separate_argmax,
        "search": lambda reading: reading.best_spans(network.config.answer_limit, ENSEMBLE_SPANS),
    }
    scores, rankings = {}, {}
    for rule in rules:
        rankings[rule] = [(x and pick[rule](x)) or [NO_ANSWER] for x in readings]
        scores[rule] = _scores(examples, [ranking[0] for ranking in rankings[rule]], detailed)
    return scores, rankings


def record_ensemble(
    ensemble: Ensemble, dev: Sequence[Example], folder: Path, provenance: records.Record
) -> None:
    members = ensemble.members
    passages, known = [example.passage for example in dev], records.load_records(folder.parent)
    rankings = [records.read_rankings(folder.parent / member, passages) for member in members]
    weights = member_weights([known[member] for member in members]) if ensemble.weighted else None
    answers = [combine(each, weights)[0] for each in zip(*rankings, strict=True)]
    record = {
        **provenance,
        "members": members,
        "weights": weights,
        "member_sources": member_sources(ensemble, known),
        **{key: sum(known[member][key] for member in members) for key in ("parameters", "minutes")},
        "main": "search",
        "scores": {"dev": {"search": _scores(dev, answers, True)}},
    }
    records.write_record(folder, record, answers)


def member_weights(members: Sequence[records.Record]) -> list[float]:
    """1 for the best on validation, and half as much for each two points of F1 below it."""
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


def _scores(
    examples: Sequence[Example], answers: Sequence[Answer], detailed: bool
) -> dict[str, Any]:
    texts = [answer.text for answer in answers]
    return scores_with_intervals(examples, texts) | (
        breakdowns(examples, texts) if detailed else {}
    )
