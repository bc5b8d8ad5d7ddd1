"""Prints the official exact match and F1 of a reader, an ensemble or a predictions file.

python evaluate.py --run_dir=runs/sos --data_file=dev-v1.1.json --report=errors.html
"""

import json

from spanreader.commands.shared.command import Command
from spanreader.commands.shared.data_flags import add_data_flags, data_options, find_data_file
from spanreader.commands.shared.reader_flags import add_reader_flags, load_reader, reader_files
from spanreader.errors import UserError
from spanreader.evaluation.scoring import evaluate_predictions, evaluate_reader
from spanreader.models.parts import CLASS_KEYS

OUTPUTS = ("output", "details", "report")
ONLY_FOR_A_READER = (
    f"run_dir weights glove {' '.join(CLASS_KEYS)} max_answer_tokens "
    "separate_argmax min_confidence whole_articles output"
).split()


def define_flags() -> Command:
    command = Command(__doc__)
    add_data_flags(command)
    add_reader_flags(command)
    command.flag("Answers", "predictions", str, "An {id: answer} file to score, and no reader.")
    command.flag("Answers", "separate_argmax", bool, "Pick start and end apart, as the reports do.")
    command.flag(
        "Answers",
        "min_confidence",
        float,
        "Abstain below this confidence, from 0 to 1. Unset: the reader's own threshold if the file "
        "has unanswerable questions, and otherwise 0.",
    )
    command.flag("Answers", "whole_articles", bool, "Read each question's whole article. Slow.")
    command.flag("Output", "output", str, "Write the {id: answer} file here.")
    command.flag("Output", "details", str, "Write a CSV file with a row for each question here.")
    command.flag(
        "Output",
        "report",
        str,
        "Write an HTML page about the errors here. For two systems, use spanreader compare.",
    )
    return command


def run(command: Command) -> None:
    flags = command.flags
    options = {"details": flags.details, "report": flags.report, **data_options(command)}
    extra = [name for name in ONLY_FOR_A_READER if flags[name].value]
    if flags.predictions is not None and extra:
        raise UserError(f"--{extra[0]} does not apply to --predictions. Leave one out.")
    files, data_file = reader_files(command), find_data_file(command)
    command.check_outputs(OUTPUTS, ["data_file", "predictions"], [data_file, *files])
    if flags.predictions is not None:
        scores = evaluate_predictions(flags.predictions, data_file, **options)
    else:
        scores = evaluate_reader(
            load_reader(command),
            data_file,
            separate_argmax=bool(flags.separate_argmax),
            min_confidence=flags.min_confidence,
            whole_articles=bool(flags.whole_articles),
            output=flags.output,
            **options,
        )
    print(json.dumps(scores))
