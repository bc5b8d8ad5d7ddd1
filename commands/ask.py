"""Answers questions from a folder of text, Markdown, HTML, CSV, PDF and Word files.

spanreader ask --documents=notes/ --question="When is the rent due?"
spanreader ask --documents=notes/
"""

import json
import logging
import shutil
import sys
import textwrap
from dataclasses import asdict

from spanreader.commands.predict import typed_lines
from spanreader.commands.shared.command import Command
from spanreader.commands.shared.reader_flags import add_reader_flags, load_reader
from spanreader.documents.collection import Collection, existing
from spanreader.documents.passages import Passage
from spanreader.documents.search.ranking import (
    DEFAULT_MIN_CONFIDENCE,
    DocumentAnswer,
    check_options,
    check_question,
)
from spanreader.errors import UserError
from spanreader.inference.reader import Reader

log = logging.getLogger(__name__)

_CONTEXT = 110  # characters shown on each side of an answer
_WAIT_SECONDS = 30  # for the vectors of a large new folder, before one question is answered without


def add_collection_flags(command: Command) -> None:
    command.flag("Documents", "documents", str, "The folder of documents, or one file.")
    command.flag("Documents", "index", str, "Keep the index in this folder. Unset: the cache.")
    command.flag("Documents", "meaning", bool, "--nomeaning goes by words, and downloads nothing.")


def open_collection(command: Command, reader: Reader, wait: bool) -> Collection:
    flags = command.flags
    options = {"meaning": flags.meaning, "threads": flags.threads}
    return Collection(flags.documents, flags.index, reader=reader, wait=wait, **options)


def define_flags() -> Command:
    command = Command(__doc__)
    add_collection_flags(command)
    command.flag("Question", "question", str, "Unset: a prompt asks for questions.")
    command.flag("Question", "subfolder", str, "Search only this path below --documents.")
    command.flag("Question", "wait", bool, "Answer only when search by meaning is fully prepared.")
    command.flag("Question", "top_k", int, "List this many answers.", 1)
    command.flag(
        "Question",
        "min_confidence",
        float,
        "Leave out answers that are less likely to be right. With 0, it guesses a phrase.",
        DEFAULT_MIN_CONFIDENCE,
    )
    command.flag("Question", "json", bool, "Print a list of answers, with every field.")
    add_reader_flags(command)
    return command


def run(command: Command) -> None:
    flags = command.flags
    if flags.documents is None:
        raise UserError("Name the folder to search with --documents.")
    existing(flags.documents)
    check_options(flags.top_k, flags.min_confidence)
    if flags.question is not None:
        check_question(flags.question)
    documents = open_collection(command, load_reader(command), wait=bool(flags.wait))
    if not documents.status.passages and not documents.status.behind:
        raise UserError(f"{flags.documents} holds no document that can be read. Check the path.")

    def answer(question: str) -> None:
        answers, nearest = documents.look_up(
            question, flags.top_k, min_confidence=flags.min_confidence, subfolder=flags.subfolder
        )
        if notice := documents.status.vectors_notice:
            log.warning("%s With --wait, that is finished first.", notice)
        if flags.json:
            print(json.dumps([asdict(each) for each in answers]), flush=True)
        elif answers:
            print("\n\n".join(map(_shown, answers)), flush=True)
        else:
            places = [f"  Nearest: {_place(passage)}" for passage in nearest]
            print("No answer found.", *places, sep="\n", flush=True)

    if flags.question is not None or not sys.stdin.isatty():
        documents.wait(_WAIT_SECONDS)
    if flags.question is not None:
        answer(flags.question)
        return
    print("Ask questions, one a line. An empty line ends.", file=sys.stderr)
    for question in typed_lines("? "):
        documents.update()
        answer(question)


def _shown(answer: DocumentAnswer) -> str:
    is_phrase = answer.kind == "phrase"
    headline = _one_line(answer.text) if is_phrase else "The answer is in this passage"
    quote = textwrap.wrap(
        _one_line(_in_context(answer) if is_phrase else answer.text),
        min(shutil.get_terminal_size().columns, 100) - 4,
        break_on_hyphens=False,
    )
    top = [f"{headline}  ({min(answer.confidence, 0.99):.0%} sure)", f"  {_place(answer)}"]
    return "\n".join([*top, *(f"  | {line}" for line in quote)])


def _in_context(answer: DocumentAnswer) -> str:
    before = answer.passage[: answer.start - answer.offset]
    after = answer.passage[answer.end - answer.offset :]
    if len(before) > _CONTEXT:
        before = "... " + before[-_CONTEXT:].partition(" ")[2]
    if len(after) > _CONTEXT:
        after = after[:_CONTEXT].rpartition(" ")[0] + " ..."
    return f"{before}[{answer.text}]{after}"


def _place(found: DocumentAnswer | Passage) -> str:
    parts = [found.page and f"page {found.page}", found.line and f"line {found.line}"]
    return _one_line(", ".join(map(str, filter(None, [found.source, *parts, found.heading]))))


def _one_line(text: str) -> str:
    """Without the control characters with which a document could drive the terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
