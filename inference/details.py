"""A table with a row for each question, for error analysis."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

from spanreader import storage
from spanreader.inference.metrics import score_answer
from spanreader.inference.search import Answer
from spanreader.preprocessing.examples import Example

_COLUMNS = "id,question,prediction,answers,exact_match,f1,score,start,end,title,passage"


def spreadsheet_text(text: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_details(
    path: storage.PathLike, examples: Sequence[Example], answers: Sequence[Answer | str | None]
) -> None:
    """An answer from a predictions file is plain text, or None if it is missing."""
    with (
        storage.replacing(Path(path).expanduser()) as partial,
        # The byte-order mark tells Excel that this is UTF-8.
        partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(_COLUMNS.split(","))
        for example, answer in zip(examples, answers, strict=True):
            found = isinstance(answer, Answer)
            text = answer.text if isinstance(answer, Answer) else answer
            row = [
                example.id,
                example.question,
                text,
                json.dumps(example.answers, ensure_ascii=False),
                *(score_answer(text, example.answers) if example.answers else (None, None)),
                *(getattr(answer, name) if found else None for name in ("score", "start", "end")),
                example.title,
                example.passage,
            ]
            table.writerow(spreadsheet_text(x) if isinstance(x, str) else x for x in row)
