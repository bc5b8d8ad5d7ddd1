"""Prints the official exact match and F1 of a reader, an ensemble or a predictions file.

python evaluate.py --run_dir=runs/sos --data_file=dev-v1.1.json
"""

import json
import sys
from collections.abc import Sequence

from spanreader import runtime
from spanreader.command import Command
from spanreader.errors import UserError
from spanreader.inference.evaluation import evaluate_predictions, evaluate_reader
from spanreader.inference.reader import Reader
from spanreader.preprocessing.downloads import given_or_official

READER_FLAGS = ("run_dir", "output", "max_answer_tokens", "separate_argmax")


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag(
        "Input", "data_file", str, "Questions and answers. Unset: SQuAD's dev, downloaded."
    )
    command.flag(
        "Input",
        "run_dir",
        list,
        "A run or saved reader; several for an ensemble. Unset: the shipped one.",
    )
    command.flag("Input", "predictions", str, "An {id: answer} file to score instead.")
    command.flag("Input", "cache_dir", str, "For the download. Unset: the user's cache.")
    command.flag(
        "Answers", "max_answer_tokens", int, "The longest answer. Unset: the reader's own."
    )
    command.flag("Answers", "separate_argmax", bool, "Pick start and end apart, as the reports do.")
    command.flag("Answers", "threads", int, "CPU cores to use. Unset: all.")
    command.flag("Output", "output", str, "Write the {id: answer} file here.")
    command.flag("Output", "details", str, "Write a CSV file with a row for each question here.")
    return command


def evaluate(command: Command) -> None:
    flags = command.flags
    command.check_outputs(["output", "details"], ["data_file", "predictions"])
    if flags.predictions is not None:
        if extra := [name for name in READER_FLAGS if flags[name].value]:
            raise UserError(f"--{extra[0]} does not apply to --predictions. Leave one out.")
        data_file = given_or_official(flags.data_file, "dev", flags.cache_dir)
        scores = evaluate_predictions(flags.predictions, data_file, details=flags.details)
    else:
        runtime.start_tensorflow(flags.threads)
        scores = evaluate_reader(
            Reader.load(*flags.run_dir or [], max_answer_tokens=flags.max_answer_tokens),
            given_or_official(flags.data_file, "dev", flags.cache_dir),
            separate_argmax=bool(flags.separate_argmax),
            output=flags.output,
            details=flags.details,
        )
    print(json.dumps(scores))


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: evaluate(command), arguments)


if __name__ == "__main__":
    sys.exit(main())
