"""Answers one question about a passage, or every question of a file.

python predict.py --run_dir=runs/sos --question="Where from?" --context="It sails from Bergen."
python predict.py --run_dir=runs/sos --data_file=questions.csv --output=answers.json
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from spanreader import runtime
from spanreader.command import Command
from spanreader.errors import UserError
from spanreader.inference.evaluation import best_answers
from spanreader.inference.predictions import require_distinct_ids, write_predictions
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.files import read_text

QUESTION_FLAGS = ("question", "context", "context_file", "top_k", "json")


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag(
        "Reader", "run_dir", list, "A run folder or saved reader; several for an ensemble."
    )
    command.flag("Reader", "max_answer_tokens", int, "The longest answer. Unset: the reader's own.")
    command.flag("Reader", "threads", int, "CPU cores to use. Unset: all.")
    command.flag("One question", "question", str, "The question.")
    command.flag("One question", "context", str, "The passage.")
    command.flag("One question", "context_file", str, "A text file that holds the passage.")
    command.flag("One question", "top_k", int, "List this many answers, with their scores.")
    command.flag("One question", "json", bool, "Print a list of answers, offsets and scores.")
    command.flag("A file of questions", "data_file", str, "In any layout; answers are not needed.")
    command.flag("A file of questions", "output", str, "Write the {id: answer} file here.")
    return command


def load_reader(command: Command) -> Reader:
    runtime.start_tensorflow(command.flags.threads)
    paths = command.flags.run_dir or []
    return Reader.load(*paths, max_answer_tokens=command.flags.max_answer_tokens)


def answer_file(command: Command) -> None:
    flags = command.flags
    if extra := [name for name in QUESTION_FLAGS if flags[name].value is not None]:
        raise UserError(f"--{extra[0]} does not apply to a file of questions. Leave it out.")
    if flags.data_file is None or flags.output is None:
        raise UserError("--data_file and --output go together. Give both.")
    command.check_outputs(["output"], ["data_file"])
    examples = read_examples(flags.data_file)
    require_distinct_ids(examples, flags.data_file)
    write_predictions(flags.output, examples, best_answers(load_reader(command), examples))


def answer_question(command: Command) -> None:
    flags = command.flags
    if flags.question is None or (flags.context is None) == (flags.context_file is None):
        raise UserError("Give --question, and one of --context and --context_file.")
    passage = flags.context
    if passage is None:
        passage = read_text(Path(flags.context_file).expanduser())
    top_k = 1 if flags.top_k is None else flags.top_k
    answers = load_reader(command).answers(flags.question, passage, top_k)
    if flags.json:
        rows = [
            {"answer": a.text, "start": a.start, "end": a.end, "score": a.score} for a in answers
        ]
        print(json.dumps(rows))
        return
    for answer in answers:
        line = "".join(c if c.isprintable() else " " for c in " ".join(answer.text.split()))
        print(line if flags.top_k is None else f"{answer.score:.3f}  {line}")


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()

    def predict() -> None:
        whole_file = command.flags.data_file is not None or command.flags.output is not None
        (answer_file if whole_file else answer_question)(command)

    return command.run(predict, arguments)


if __name__ == "__main__":
    sys.exit(main())
