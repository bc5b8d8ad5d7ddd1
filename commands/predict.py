"""Answers one question about a passage, or every question of a file.

python predict.py --question="Where from?" --context="It sails from Bergen."
python predict.py --run_dir=runs/sos --data_file=questions.csv --output=answers.json
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from spanreader import storage
from spanreader.commands.shared.command import Command
from spanreader.commands.shared.reader_flags import add_reader_flags, load_reader, reader_files
from spanreader.errors import UserError
from spanreader.evaluation.predictions import require_distinct_ids, write_predictions
from spanreader.evaluation.scoring import best_answers
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.files import read_text
from spanreader.preprocessing.formats.columns import parse_columns
from spanreader.preprocessing.text.tokens import is_blank

QUESTION_FLAGS = ("question", "context", "context_file", "top_k", "distinct", "json", "explain")


def define_flags() -> Command:
    command = Command(__doc__)
    add_reader_flags(command)
    command.flag(
        "Reader", "min_confidence", float, "Give no answer that is less likely to be right."
    )
    command.flag("One question", "question", str, "Unset: a prompt asks for questions.")
    command.flag("One question", "context", str, "The passage.")
    command.flag("One question", "context_file", str, "A text file that holds the passage.")
    command.flag("One question", "top_k", int, "List this many answers, with their scores.")
    command.flag("One question", "distinct", bool, "Pass over answers that overlap a better one.")
    command.flag("One question", "json", bool, "Print a list of answers, offsets and scores.")
    command.flag("One question", "explain", str, "Write an HTML page about the answer here.")
    command.flag("A file of questions", "data_file", str, "In any layout; answers are not needed.")
    command.flag("A file of questions", "columns", list, "Other names, as passage=body,question=q.")
    command.flag("A file of questions", "output", str, "Write the {id: answer} file here.")
    return command


def answer_file(command: Command) -> None:
    flags = command.flags
    if extra := [name for name in QUESTION_FLAGS if flags[name].value is not None]:
        raise UserError(f"--{extra[0]} does not apply to a file of questions. Leave it out.")
    if flags.data_file is None or flags.output is None:
        raise UserError("--data_file and --output go together. Give both.")
    command.check_outputs(["output"], ["data_file"], reader_files(command))
    examples = read_examples(flags.data_file, parse_columns(flags.columns))
    require_distinct_ids(examples, flags.data_file)
    answers = best_answers(load_reader(command), examples, min_confidence=flags.min_confidence)
    write_predictions(flags.output, examples, answers)


def answer_questions(command: Command) -> None:
    flags, passage = command.flags, command.flags.context
    if flags.context_file is not None:
        if passage is not None:
            raise UserError("Give only one of --context and --context_file.")
        passage = read_text(Path(flags.context_file).expanduser())
    if flags.question is not None and passage is None:
        raise UserError("--question needs a passage. Add --context or --context_file.")
    command.check_outputs(["explain"], ["context_file"], reader_files(command))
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
    top_k, distinct = 1 if flags.top_k is None else flags.top_k, bool(flags.distinct)
    answers = reader.answers(
        question, passage, top_k, distinct=distinct, min_confidence=flags.min_confidence
    )
    if flags.explain is not None:
        page = reader.explain(question, passage, max(5, len(answers)), distinct=distinct).html
        with storage.replacing(Path(flags.explain).expanduser()) as partial:
            partial.write_text(page, encoding="utf-8")
    if flags.min_confidence is None and (answers[0].confidence or 0) < (reader.threshold or 0):
        print(
            "The passage probably does not tell. The best guess has a confidence of only "
            f"{answers[0].confidence:.2f}.",
            file=sys.stderr,
        )
    if flags.json:
        rows = [
            {"answer": a.text, "start": a.start, "end": a.end, "score": a.score}
            | ({"confidence": a.confidence} if reader.has_confidence else {})
            for a in answers
        ]
        print(json.dumps(rows), flush=True)
        return
    if not answers:
        print(f"No answer has a confidence of {flags.min_confidence:g}.", file=sys.stderr)
    for each in answers:
        line = "".join(c if c.isprintable() else " " for c in " ".join(each.text.split()))
        print(line if flags.top_k is None else f"{each.score:.3f}  {line}", flush=True)


def run(command: Command) -> None:
    whole_file = command.flags.data_file is not None or command.flags.output is not None
    (answer_file if whole_file else answer_questions)(command)
