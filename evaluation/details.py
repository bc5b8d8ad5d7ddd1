"""A table with a row for each question, for error analysis."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spanreader import storage
from spanreader.evaluation import groups
from spanreader.evaluation.mistakes import diagnose
from spanreader.evaluation.predictions import Prediction, text_of
from spanreader.evaluation.system import score_predictions
from spanreader.preprocessing.examples import Example

Row = dict[str, Any]


def spreadsheet_text(text: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def rows_of(examples: Sequence[Example], predictions: Sequence[Prediction]) -> list[Row]:
    scores = score_predictions(examples, predictions).tolist()
    return [
        _row(x, each, *score) for x, each, score in zip(examples, predictions, scores, strict=True)
    ]


def _row(example: Example, prediction: Prediction, exact: float, f1: float) -> Row:
    labelled = example.is_labelled
    return {
        "id": example.id,
        "question": example.question,
        "prediction": text_of(prediction),
        "answers": list(example.answers),
        "exact_match": exact if labelled else None,
        "f1": f1 if labelled else None,
        **{name: getattr(prediction, name, None) for name in ("score", "start", "end")},
        "title": example.title,
        "passage": example.passage,
        "confidence": getattr(prediction, "confidence", None),
        "error_kind": diagnose(example, prediction, exact).kind if labelled else None,
        "question_word": groups.question_word(example),
        # Numbers, because a spreadsheet takes a range such as 6-9 for a date.
        "answer_length": groups.answer_words(example) if labelled else None,
        "passage_length": groups.count_words(example.passage),
    }


def write_details(path: storage.PathLike, rows: Sequence[Row]) -> None:
    with (
        storage.replacing(Path(path).expanduser()) as partial,
        # The byte-order mark tells Excel that this is UTF-8.
        partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(rows[0])
        for row in rows:
            cells = row | {"answers": json.dumps(row["answers"], ensure_ascii=False)}
            table.writerow(spreadsheet_text(x) if isinstance(x, str) else x for x in cells.values())
