"""Reads SQuAD, MRQA and Hugging Face's flat layout. They are told apart by their keys."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

from spanreader.errors import UserError
from spanreader.preprocessing.files import json_values
from spanreader.preprocessing.record import Record, parse_offset

_CHILDREN = ("data", "paragraphs", "qas")
_KEYS = {"passage": "context", "answer": "answers", "id": "qid"}
_Fields = dict[str, Any]


class _LayoutError(Exception):
    pass


def read_json_records(text: str, path: Path, columns: Mapping[str, str]) -> list[Record]:
    records: list[Record] = []
    try:
        for fields in _questions(json_values(text, path), {}):
            for role, name in columns.items():
                if name in fields:
                    fields[_KEYS.get(role, role)] = fields[name]
            records.append(_record(fields, default_id=str(len(records) + 1)))
    except _LayoutError as error:
        place = f"after question {records[-1].id!r}" if records else "at the first question"
        raise UserError(f"{path}, {place}: {error}. docs/data.md lists the layouts.") from None
    return records


def _questions(node: Any, inherited: _Fields) -> Iterator[_Fields]:
    """Each question, with the title and passage of the objects around it."""
    if isinstance(node, list):
        for child in node:
            yield from _questions(child, inherited)
    elif not isinstance(node, dict):
        raise _LayoutError(f"expected an object but found {_show(node)}")
    elif "question" in node:
        yield inherited | node
    elif key := next((key for key in _CHILDREN if key in node), None):
        around = {name: node[name] for name in ("title", "context", "passage") if name in node}
        yield from _questions(node[key], inherited | around)
    elif set(node) != {"header"}:
        yield inherited | node


def _record(fields: _Fields, default_id: str) -> Record:
    passage_key = "passage" if "passage" in fields and "context" not in fields else "context"
    for key in ("question", passage_key):
        if key not in fields:
            raise _LayoutError(f"an object with the keys {_show(list(fields))} has no {key!r}")
    given_id = fields.get("qid", fields.get("id"))
    record = Record(
        id=default_id if given_id is None else _text(given_id, "id"),
        question=_text(fields["question"], "question"),
        passage=_text(fields[passage_key], passage_key),
        title=_text(fields.get("title"), "title"),
    )
    record.impossible = fields.get("is_impossible") is True
    if not record.impossible:
        record.marks = _marks(fields)
        record.no_answers = not record.marks
        record.answers = [text for text, _ in record.marks]
        if fields.get("detected_answers"):
            record.marks = _mrqa_marks(fields["detected_answers"], record.passage)
    return record


def _marks(fields: _Fields) -> list[tuple[str, int | None]]:
    answers = fields.get("answers", fields.get("answer"))
    if not isinstance(answers, list | dict):
        answers = {"text": answers, "answer_start": fields.get("answer_start")}
    marks = []
    for answer in _listed(answers):
        if not isinstance(answer, dict):
            answer = {"text": answer}
        if "text" not in answer:
            raise _LayoutError(f"the answer {_show(answer)} has no 'text'")
        # Hugging Face keeps parallel lists here.
        for text, start in zip_longest(
            _listed(answer["text"]), _listed(answer.get("answer_start"))
        ):
            marks.append((_text(text, "answer"), _offset(start)))
    return marks


def _mrqa_marks(detected: Any, passage: str) -> list[tuple[str, int | None]]:
    """MRQA's spans include their last character, and may differ from the references in case."""
    try:
        spans = [span for answer in detected for span in answer["char_spans"]]
        return [(passage[first : last + 1], first) for first, last in spans]
    except (TypeError, KeyError, ValueError):
        raise _LayoutError("'detected_answers' needs 'char_spans' of two integers") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(value: Any, name: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list | bool):
        raise _LayoutError(f"the {name} must be text, not {_show(value)}")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _offset(value: Any) -> int | None:
    if type(value) is int:
        return value
    try:
        return parse_offset(_text(value, "answer_start"))
    except ValueError:
        raise _LayoutError(f"answer_start must be an integer, not {_show(value)}") from None


def _show(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
