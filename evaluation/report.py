"""One page about a system's errors, or about where two systems differ."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from spanreader import storage
from spanreader.evaluation import groups, metrics
from spanreader.evaluation.bootstrap import with_intervals
from spanreader.evaluation.comparison import ENOUGH_PASSAGES, compare, describe
from spanreader.evaluation.mistakes import KINDS, diagnose
from spanreader.evaluation.predictions import text_of
from spanreader.evaluation.system import System

_BREAKDOWNS = {
    "Question word": (groups.question_word, groups.QUESTION_WORDS),
    "Words in the answer": (groups.answer_length, (*groups.ANSWER_LENGTHS, groups.NO_LENGTH)),
    "Words in the passage": (groups.passage_length, groups.PASSAGE_LENGTHS),
}


def write_report(path: storage.PathLike, data_file: storage.PathLike, *systems: System) -> None:
    """Writes the page for one system or two. It is a single file, and loads nothing else."""
    import jinja2

    examples = systems[0].examples
    passages = {passage: n for n, passage in enumerate(dict.fromkeys(x.passage for x in examples))}
    questions = [_question(n, systems, passages[x.passage]) for n, x in enumerate(examples)]
    comparison = compare(*systems) if len(systems) == 2 else None
    breakdowns = {
        title: _breakdown(systems, [each["groups"][column] for each in questions], names)
        for column, (title, (_, names)) in enumerate(_BREAKDOWNS.items())
    }
    counts = [Counter(x["answers"][n]["kind"] for x in questions) for n in range(len(systems))]

    loader = jinja2.PackageLoader("spanreader.evaluation", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("report.html").render(
        file=Path(data_file).name,
        sides=[comparison["a"], comparison["b"]] if comparison else [describe(systems[0])],
        official=[metrics.official_scores(examples, system.scores) for system in systems],
        comparison=comparison,
        breakdowns=breakdowns,
        axis_limit=_axis_limit([row for rows in breakdowns.values() for row in rows]),
        enough_passages=ENOUGH_PASSAGES,
        kinds={
            kind: (meaning, [count[kind] for count in counts])
            for kind, meaning in KINDS.items()
            if any(count[kind] for count in counts)
        },
        passages=list(passages),
        questions=questions,
    )
    with storage.replacing(Path(path).expanduser()) as partial:
        # A file's name may hold a lone surrogate.
        partial.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")


def _question(index: int, systems: Sequence[System], passage: int) -> dict[str, Any]:
    example, answers = systems[0].examples[index], []
    for system in systems:
        prediction, (exact, f1) = system.predictions[index], system.seed_scores[0, index].tolist()
        kind, span, gold_spans = diagnose(example, prediction, exact)
        answer = {"text": text_of(prediction), "span": span, "kind": kind, "f1": round(f1, 4)}
        for name in ("score", "confidence"):
            if value := getattr(prediction, name, None):
                answer[name] = round(value, 4)
        answers.append(answer)
    return {
        "id": example.id,
        "title": example.title,
        "text": example.question,
        "passage": passage,
        "gold": list(dict.fromkeys(example.answers)),
        "spans": gold_spans,
        "groups": [group_of(example) for group_of, _ in _BREAKDOWNS.values()],
        "answers": answers,
    }


def _breakdown(
    systems: Sequence[System], labels: Sequence[str], names: Sequence[str]
) -> list[dict[str, Any]]:
    """A row for each group, with the scores and intervals of the one system or of B minus A."""
    scores = [system.scores for system in systems]
    shown = scores[0] if len(scores) == 1 else scores[1] - scores[0]
    rows = []
    for name in names:
        if (chosen := np.array(labels) == name).any():
            examples = list(compress(systems[0].examples, chosen))
            rows.append(
                with_intervals(examples, shown[chosen])
                | {
                    "name": name,
                    "sides": [metrics.summarize(each[chosen])["f1"] for each in scores],
                    "few_passages": len({example.passage for example in examples})
                    < ENOUGH_PASSAGES,
                }
            )
    return rows


def _axis_limit(rows: Sequence[dict[str, Any]]) -> int:
    """The half-width of the axis of differences, which a few small groups should not stretch."""
    rows = [row for row in rows if not row["few_passages"]] or rows
    widest = max(abs(bound) for row in rows for bound in row["f1_interval"])
    return next((limit for limit in (1, 2, 5, 10, 20, 50) if limit >= widest), 100)
