"""Measures how a reader stands up to careless typing, whole articles and absent answers.

spanreader robustness --run_dir=runs/mine --data_file=dev-v1.1.json --plot=reliability.png
spanreader robustness --run_dir=runs/mine --validation_of=train-v1.1.json
"""

import json
from collections.abc import Mapping
from typing import Any

from spanreader.commands.shared.command import Command
from spanreader.commands.shared.data_flags import add_data_flags, data_options, find_data_file
from spanreader.commands.shared.reader_flags import add_reader_flags, load_reader, reader_files
from spanreader.errors import UserError
from spanreader.evaluation.reliability import (
    check_plot,
    plot_reliability,
)
from spanreader.evaluation.scoring import read_scorable
from spanreader.experiments.robustness import ARTICLE_QUESTIONS, QUESTIONS, measure_robustness
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.split import split_validation

_CASES = {
    "plain": "As written",
    "typed_question": 'Question in lower case, without "?"',
    "lower_case": "Question and passage in lower case",
    "article_paragraphs": "Paragraphs, for the row below",
    "whole_article": "Whole article as the passage",
}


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


def run(command: Command) -> None:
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
