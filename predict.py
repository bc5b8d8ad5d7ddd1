"""Answers one question about a passage, or every question of a file.

python predict.py --question="Where from?" --context="It sails from Bergen."
python predict.py --run_dir=runs/sos --data_file=questions.csv --output=answers.json
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from spanreader import runtime, storage
from spanreader.command import Command
from spanreader.errors import UserError
from spanreader.inference.evaluation import best_answers
from spanreader.inference.predictions import require_distinct_ids, write_predictions
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.files import read_text
from spanreader.preprocessing.tokens import is_blank

QUESTION_FLAGS = ("question", "context", "context_file", "top_k", "json", "explain")


def define_flags() -> Command:
    command = Command(__doc__)
    command.flag(
        "Reader",
        "run_dir",
        list,
        "A run or saved reader; several for an ensemble. Unset: the shipped one.",
    )
    command.flag("Reader", "max_answer_tokens", int, "The longest answer. Unset: the reader's own.")
    command.flag("Reader", "threads", int, "CPU cores to use. Unset: all.")
    command.flag("One question", "question", str, "Unset: a prompt asks for questions.")
    command.flag("One question", "context", str, "The passage.")
    command.flag("One question", "context_file", str, "A text file that holds the passage.")
    command.flag("One question", "top_k", int, "List this many answers, with their scores.")
    command.flag("One question", "json", bool, "Print a list of answers, offsets and scores.")
    command.flag("One question", "explain", str, "Write an HTML page about the answer here.")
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


def answer_questions(command: Command) -> None:
    flags, passage = command.flags, command.flags.context
    if flags.context_file is not None:
        if passage is not None:
            raise UserError("Give only one of --context and --context_file.")
        passage = read_text(Path(flags.context_file).expanduser())
    if flags.question is not None and passage is None:
        raise UserError("--question needs a passage. Add --context or --context_file.")
    command.check_outputs(["explain"], ["context_file"])
    reader = load_reader(command)
    if flags.question is not None:
        answer(command, reader, flags.question, passage)
        return

    if passage is None:
        print("Type or paste a passage, and then an empty line.", file=sys.stderr)
        passage = "\n".join(typed_lines(""))
    if is_blank(passage):
        raise UserError("The passage is empty or invisible. Give at least one word.")
    print("Ask questions, one a line. An empty line ends.", file=sys.stderr)
    for question in typed_lines("? "):
        answer(command, reader, question, passage)


def typed_lines(prompt: str) -> Iterator[str]:
    """Up to an empty line. The prompt goes to standard error, to keep the output clean."""
    while True:
        print(prompt, end="", file=sys.stderr, flush=True)
        if is_blank(line := sys.stdin.readline()):
            return
        yield line.rstrip("\r\n")


def answer(command: Command, reader: Reader, question: str, passage: str) -> None:
    flags = command.flags
    answers = reader.answers(question, passage, 1 if flags.top_k is None else flags.top_k)
    if flags.explain is not None:
        page = reader.explain(question, passage, max(5, len(answers))).html
        with storage.replacing(Path(flags.explain).expanduser()) as partial:
            partial.write_text(page, encoding="utf-8")
    if flags.json:
        rows = [
            {"answer": a.text, "start": a.start, "end": a.end, "score": a.score} for a in answers
        ]
        print(json.dumps(rows), flush=True)
        return
    for each in answers:
        line = "".join(c if c.isprintable() else " " for c in " ".join(each.text.split()))
        print(line if flags.top_k is None else f"{each.score:.3f}  {line}", flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()

    def predict() -> None:
        whole_file = command.flags.data_file is not None or command.flags.output is not None
        (answer_file if whole_file else answer_questions)(command)

    return command.run(predict, arguments)


if __name__ == "__main__":
    sys.exit(main())
