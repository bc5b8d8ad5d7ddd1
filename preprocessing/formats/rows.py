"""A question as a file states it, before any check. Every layout's rows are read into this."""

import contextlib
import math
import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from spanreader.errors import option
from spanreader.preprocessing.formats.cells import parse_cell
from spanreader.preprocessing.formats.columns import Columns

Row = dict[str, Any]  # by the file's own names
Mark = tuple[str, int | None]  # an answer's text, and its claimed offset

# How pandas, R, SQL and spreadsheets print a missing value.
MISSING = {"nan", "NaN", "NA", "<NA>", "N/A", "n/a", "#N/A", "null", "NULL", "None"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "1.0": True}
_BOOLEANS |= {"false": False, "no": False, "0": False, "0.0": False, "": False}


class LayoutError(Exception):
    """Its message gives a cause and a remedy. The caller adds the file and the place."""


class FormattedNumber(float):
    """A spreadsheet's number that is shown as other text, as 0.4 is as "40%"."""


@dataclass(slots=True)
class RawExample:
    id: str
    question: str
    passage: str
    title: str
    answers: list[str] = field(default_factory=list)  # the references for scoring
    marks: list[Mark] = field(default_factory=list)
    impossible: bool = False
    empty_list: bool = False  # the answers are given as a list, with nothing in it


def read_row(row: Row, columns: Columns, default_id: str) -> RawExample:
    names = columns.roles(row)
    for role in ("question", "passage"):
        if role not in names:
            raise LayoutError(missing_role_message(role, row, columns))
    parts = {role: row[name] for role, name in names.items()}
    raw = RawExample(
        id=_name(parts.get("id"), "id") or default_id,
        question=_text(parts["question"], "question"),
        passage=_text(parts["passage"], "passage"),
        title=_name(parts.get("title"), "title"),
        impossible=_boolean(parts.get("is_impossible")),
    )
    if raw.impossible or columns.chosen.get("answer") == "":
        return raw
    answer = _parsed_if_printed(parts.get("answer"), raw.passage)
    raw.marks = list(_marks(answer, _parsed_if_printed(parts.get("answer_start")), raw.passage))
    raw.empty_list = not raw.marks
    if "answer" not in parts and any(at is not None and at >= 0 for _, at in raw.marks):
        raise LayoutError(f"it has an offset, but {missing_role_message('answer', row, columns)}")
    references = raw.marks
    if detected := _parsed_if_printed(parts.get("detected_answers")):
        raw.marks = _mrqa_marks(detected, raw.passage)
    raw.answers = [text for text, _ in (references if "answer" in parts else raw.marks)]
    return raw


def missing_role_message(role: str, names: Iterable[str], columns: Columns) -> str:
    wanted = repr(columns.chosen[role]) if role in columns.chosen else role
    return (
        f"there is no {wanted} among {show_names(names)}. Name the {role} with {option('columns')}"
    )


def show_names(names: Iterable[str]) -> str:
    shown = [show(name) for name in names]
    return "the names " + ", ".join(shown[:20]) + ", ..." * (len(shown) > 20) if shown else "{}"


def show(value: Any) -> str:
    text = reprlib.repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _parsed_if_printed(value: Any, passage: str = "") -> Any:
    """A list that was printed into a cell. Text that is in the passage, like "[1]", stays text."""
    if not isinstance(value, str):
        return None if isinstance(value, float) and math.isnan(value) else value
    cell = value.strip()
    if not cell.startswith(("[", "{", "array(")) or cell in passage:
        return value
    try:
        return parse_cell(cell)
    except ValueError as error:
        if re.match(r"""(array\()?[\[{]\s*['"\[{]""", cell):
            raise LayoutError(f"{show(cell)} cannot be read, as {error}. Mend that cell") from None
        return value


def _marks(answer: Any, start: Any, passage: str) -> Iterator[Mark]:
    starts = start if isinstance(start, list) else [start]
    if isinstance(answer, dict):
        start = answer.get("answer_start", answer.get("start", answer.get("start_offset")))
        end = answer.get("end", answer.get("end_offset"))
        if "text" in answer:
            yield from _marks(answer["text"], start, passage)
        elif end is not None:
            yield _mark_between(start, end, passage)
        else:
            raise LayoutError(f"the answer {show(answer)} has no 'text'. Add it")
    elif not isinstance(answer, list):
        yield from ((_text(answer, "answer"), _offset(at)) for at in starts or [None])
    elif answer:
        for each, at in zip_longest(answer, starts):  # Hugging Face keeps parallel lists
            if isinstance(each, list) and len(each) in (2, 3) and type(each[0]) is int:
                yield _mark_between(each[0], each[1], passage)  # doccano's [start, end, label]
            else:
                yield from _marks(each, at, passage)


def _mark_between(start: Any, end: Any, passage: str) -> Mark:
    start, end = _offset(start), _offset(end)
    if start is None or end is None or not 0 <= start < end <= len(passage):
        raise LayoutError(f"the span from {start} to {end} is not in the passage. Mend it")
    return passage[start:end], start


def _mrqa_marks(detected: Any, passage: str) -> list[Mark]:
    """MRQA's spans include their last character, and may differ from the references in case."""
    spans: list[Any] = []
    try:
        for answer in detected if isinstance(detected, list) else [detected]:
            for span in answer["char_spans"]:
                on_the_hub = isinstance(span, dict)
                spans += zip(span["start"], span["end"], strict=True) if on_the_hub else [span]
        return [(passage[first : last + 1], first) for first, last in spans]
    except (TypeError, KeyError, ValueError):
        raise LayoutError("'detected_answers' needs 'char_spans' of integers. Mend it") from None


def _text(value: Any, role: str) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if type(value) in (int, float):
        return str(value).removesuffix(".0")  # pandas makes floats of a column with a gap
    raise LayoutError(f"the {role} must be text, not {show(value)}. Store it as text")


def _name(value: Any, role: str) -> str:
    """An id or a title need not match the passage, so a date or a formatted number will do."""
    if value is None or isinstance(value, str | list | dict) or type(value) is float:
        return _text(value, role)
    return str(value).removesuffix(".0")


def _offset(value: Any) -> int | None:
    """Takes "12.0" and "1.2E+01" too, as pandas and spreadsheets write."""
    if value is None or type(value) is int:
        return value
    if (text := str(value).strip()) in MISSING or text in ("", "-"):
        return None
    with contextlib.suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise LayoutError(f"answer_start must be an integer, not {show(value)}. Mend it")


def _boolean(value: Any) -> bool:
    if (text := str(value).strip()) in MISSING:
        return False
    if text.lower() not in _BOOLEANS:
        raise LayoutError(f"is_impossible must be true or false, not {show(value)}. Mend it")
    return _BOOLEANS[text.lower()]
