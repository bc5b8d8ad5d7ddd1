"""Scores a finished run, or an ensemble of records, into a record."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.experiments import records
from spanreader.experiments.declared import Ensemble
from spanreader.experiments.intervals import breakdowns, scores_with_intervals
from spanreader.experiments.published import REPORTS
from spanreader.inference.reader import ENSEMBLE_SPANS
from spanreader.inference.saved import load_network
from spanreader.inference.search import NO_ANSWER, Answer, combine
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.tokens import token_offsets
from spanreader.training.data import TrainingData
from spanreader.training.run_folder import RunFolder, load_history


def record_run(
    run: RunFolder,
    data: TrainingData,
    dev: Sequence[Example],
    folder: Path,
    provenance: dict[str, Any],
    keep_rankings: bool,
) -> None:
    network, history = load_network(run.path), load_history(run.path)
    limit = network.config.answer_limit
    scores = {}
    for part, examples in {
        "train": data.train_sample,
        "validation": data.validation,
        "dev": dev,
    }.items():
        readings = network.read([(example.question, example.passage) for example in examples])
        rankings = [r.best_spans(limit, ENSEMBLE_SPANS) if r else [NO_ANSWER] for r in readings]
        separate = [r.separate_argmax() if r else NO_ANSWER for r in readings]
        scores[part] = {
            "argmax": _scores(examples, separate, part == "dev"),
            "search": _scores(examples, [ranking[0] for ranking in rankings], part == "dev"),
        }
    settings = run.read_settings() or {}
    by_argmax = network.config.preset in REPORTS
    record = {
        **provenance,
        **{
            key: settings[key] for key in ("config", "data", "parameters", "computed_on", "changes")
        },
        "seed": network.config.seed,
        "steps": history[-1]["step"],
        "minutes": history[-1]["minutes"],
        "budget_minutes": settings["budget"]["max_minutes"],
        "main": "argmax" if by_argmax else "search",
        "scores": scores,
        "history": history,
    }
    answers = separate if by_argmax else [ranking[0] for ranking in rankings]
    records.write_record(folder, record, answers, rankings if keep_rankings else None)


def record_ensemble(ensemble: Ensemble, dev: Sequence[Example], folder: Path) -> None:
    members = ensemble.members
    passages, known = [example.passage for example in dev], records.load_records(folder.parent)
    rankings = [records.read_rankings(folder.parent / member, passages) for member in members]
    weights = member_weights([known[member] for member in members]) if ensemble.weighted else None
    answers = [combine(each, weights)[0] for each in zip(*rankings, strict=True)]
    record = {
        "members": members,
        "weights": weights,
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
