"""Answers questions from a folder of text, Markdown, HTML, PDF and Word files.

spanreader ask --documents=notes/ --question="When is the rent due?"
spanreader ask --documents=notes/
"""

import json
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict

from spanreader.commands.base import Command
from spanreader.commands.predict import typed_lines
from spanreader.commands.reader_flags import add_reader_flags, load_reader
from spanreader.documents.collection import Collection, existing
from spanreader.documents.passages import Passage
from spanreader.documents.search.ranking import (
    USUAL_CONFIDENCE,
    DocumentAnswer,
    check_options,
    usual_confidence,
)
from spanreader.errors import UserError

_CONTEXT = 110  # characters shown on each side of an answer


def add_collection_flags(command: Command) -> None:
    command.flag("Documents", "documents", str, "The folder of documents, or one file.")
    command.flag("Documents", "index", str, "Keep the index in this folder. Unset: the cache.")


def define_flags() -> Command:
    command = Command(__doc__)
    add_collection_flags(command)
    command.flag("Question", "question", str, "Unset: a prompt asks for questions.")
    command.flag("Question", "top_k", int, "List this many answers.", 1)
    command.flag(
        "Question",
        "min_confidence",
        float,
        f"Leave out answers that are less sure. Unset: {USUAL_CONFIDENCE}, if the reader can tell.",
    )
    command.flag("Question", "json", bool, "Print a list of answers, with every field.")
    add_reader_flags(command)
    return command


def ask(command: Command) -> None:
    flags = command.flags
    if flags.documents is None:
        raise UserError("Name the folder to search with --documents.")
    existing(flags.documents)
    reader = load_reader(command)
    least = usual_confidence(reader) if flags.min_confidence is None else flags.min_confidence
    check_options(reader, flags.top_k, least)
    documents = Collection(flags.documents, flags.index, reader=reader)
    if not any(file.passages for file in documents.files):
        raise UserError(f"{flags.documents} holds no document that can be read. Check the path.")

    def answer(question: str) -> None:
        answers = documents.ask(question, flags.top_k, min_confidence=least)
        if flags.json:
            print(json.dumps([asdict(each) for each in answers]), flush=True)
        elif answers:
            print("\n\n".join(map(_shown, answers)), flush=True)
        else:
            nearest = [f"  Nearest: {_place(hit.passage)}" for hit in documents.hits(question)]
            print("No answer found.", *nearest, sep="\n", flush=True)

    if flags.question is not None:
        answer(flags.question)
        return
    print("Ask questions, one a line. An empty line ends.", file=sys.stderr)
    for question in typed_lines("? "):
        documents.update()
        answer(question)


def _shown(answer: DocumentAnswer) -> str:
    before = answer.passage[: answer.start - answer.offset]
    after = answer.passage[answer.end - answer.offset :]
    if len(before) > _CONTEXT:
        before = "... " + before[-_CONTEXT:].partition(" ")[2]
    if len(after) > _CONTEXT:
        after = after[:_CONTEXT].rpartition(" ")[0] + " ..."
    sure = "" if answer.confidence is None else f"  ({answer.confidence:.0%} sure)"
    quote = textwrap.wrap(
        _one_line(f"{before}[{answer.text}]{after}"),
        min(shutil.get_terminal_size().columns, 100) - 4,
        break_on_hyphens=False,
    )
    return "\n".join(
        [_one_line(answer.text) + sure, f"  {_place(answer)}", *(f"  | {line}" for line in quote)]
    )


def _place(found: DocumentAnswer | Passage) -> str:
    parts = [found.page and f"page {found.page}", found.line and f"line {found.line}"]
    return _one_line(", ".join(map(str, filter(None, [found.source, *parts, found.heading]))))


def _one_line(text: str) -> str:
    """Without the control characters with which a document could drive the terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: ask(command), arguments)
