"""Measures how a reader stands up to careless typing, whole articles and absent answers.

spanreader robustness --run_dir=runs/mine --data_file=dev-v1.1.json --plot=reliability.png
spanreader robustness --run_dir=runs/mine --validation_of=train-v1.1.json
"""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spanreader.commands.base import Command
from spanreader.commands.data_flags import add_data_flags, data_options, find_data_file
from spanreader.commands.reader_flags import add_reader_flags, load_reader, reader_files
from spanreader.errors import UserError
from spanreader.evaluation.bootstrap import paired_test, with_intervals
from spanreader.evaluation.scoring import best_answers, certainty, read_scorable
from spanreader.evaluation.system import score_predictions
from spanreader.experiments.benchmark.reliability import (
    calibration_error,
    check_plot,
    plot_reliability,
    reliability,
    roc_area,
)
from spanreader.inference.reader import Reader
from spanreader.inference.search import Answer
from spanreader.preprocessing.articles import paragraphs_by_title, with_whole_articles
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.examples import Example
from spanreader.preprocessing.split import split_validation

QUESTIONS, ARTICLE_QUESTIONS = 2000, 200
_RIGHT_F1 = 0.5
_CASES = {
    "plain": "As written",
    "typed_question": 'Question in lower case, without "?"',
    "lower_case": "Question and passage in lower case",
    "article_paragraphs": "Paragraphs, for the row below",
    "whole_article": "Whole article as the passage",
}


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


def _text(found: Mapping[str, Any]) -> str:
    lines = [f"{'':36}{'Questions':>10}{'EM':>7}{'F1':>7}   Change in F1 (95% interval)"]
    for key, label in _CASES.items():
        if row := found.get(key):
            line = f"{label:36}{row['questions']:10,}{row['exact_match']:7.1f}{row['f1']:7.1f}"
            if "f1_change" in row:
                low, high = row["f1_change_interval"]
                line += f"   {row['f1_change']:+z5.1f} ({low:+z.1f} to {high:+z.1f})"
            lines.append(line)
    area, error = found["own_paragraph_auc"], found["calibration_error"]
    return "\n".join(
        [
            *lines,
            f"\nBy the best answer's {found['judged_by']}:",
            f"{area:.3f}  area under the ROC curve, own paragraph against another",
            f"{error:.3f}  expected calibration error, with half the answers absent",
        ]
    )


def define_flags() -> Command:
    command = Command(__doc__)
    add_data_flags(command)
    command.flag("Data", "validation_of", str, "Use what training holds out of this file instead.")
    command.flag("Data", "questions", int, "How many to draw, at most.", QUESTIONS)
    command.flag(
        "Data", "article_questions", int, "How many of them on whole articles.", ARTICLE_QUESTIONS
    )
    add_reader_flags(command)
    command.flag("Output", "json", bool, "Print one JSON object.")
    command.flag(
        "Output", "plot", str, "Draw the reliability plot in this .png, .pdf or .svg file."
    )
    return command


def print_robustness(command: Command) -> None:
    flags = command.flags
    held_out = flags.validation_of is not None
    if held_out and flags.data_file is not None:
        raise UserError("Give only one of --data_file and --validation_of.")
    file = (
        given_or_official(flags.validation_of, "train", flags.cache_dir)
        if held_out
        else find_data_file(command)
    )
    command.check_outputs(["plot"], [], [file, *reader_files(command)])
    if flags.plot is not None:
        check_plot(flags.plot)
    examples = read_scorable(file, **data_options(command))
    reader = load_reader(command)
    if held_out:  # of the questions that this reader's training would use
        used = [x for x in examples if x.answers or (x.unanswerable and reader.config.no_answer)]
        _, examples, _ = split_validation(used, str(file))
    sizes = {"questions": flags.questions, "article_questions": flags.article_questions}
    found = measure_robustness(reader, examples, **sizes)
    if flags.plot is not None:
        plot_reliability(flags.plot, found["reliability"], found["judged_by"])
    print(json.dumps(found) if flags.json else _text(found))


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: print_robustness(command), arguments)


if __name__ == "__main__":
    sys.exit(main())
