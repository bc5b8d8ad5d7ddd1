"""What must hold of the layouts, the cells and the mending, whatever the text."""

import contextlib
import json
import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from spanreader import UserError
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.preprocessing.formats.cells import parse_cell
from spanreader.preprocessing.formats.locating import Locator
from spanreader.preprocessing.formats.rows import MISSING
from spanreader.preprocessing.text.tokens import is_blank
from tests.preprocessing.test_data_files import LAYOUTS, table

# Rich in whatever has a meaning to CSV, JSON or Python.
TEXT = st.text("ab1 ,;|\t\r\n\"'\\[]{}():.\xe9\u0301\u5317\U0001f6a2", max_size=12)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 40) | st.floats() | TEXT,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "start", "end", "data", "question"]), inner)
    ),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("properties") / "data"

    def read(content):
        file.write_bytes(content.encode())
        return read_examples(file)

    return read


@st.composite
def examples(draw):
    before, answer, after, question = (draw(TEXT) for _ in range(4))
    assume(not is_blank(answer) and answer.strip() not in MISSING)
    assume(before or not after[:1].isalnum())  # there, 0 is taken for a placeholder
    span = len(before), len(before + answer)
    return Example(f"q{len(after)}", question, before + answer + after, "", (answer,), span)


def in_every_layout(examples):
    plain, hub, nested, tasks, marked = [], [], [], [], []
    for x in examples:
        (text,), (start, end) = x.answers, x.span
        row = {"id": x.id, "context": x.passage, "question": x.question}
        answer = {"text": text, "answer_start": start}
        result = {"value": {"start": start, "end": end, "text": text}}
        plain.append({**row, "answer": text, "answer_start": start})
        hub.append({**row, "answers": {"text": [text], "answer_start": [start]}})
        qa = {"id": x.id, "question": x.question, "answers": [answer]}
        nested.append({"context": x.passage, "qas": [qa]})
        tasks.append({"data": row, "annotations": [{"result": [result]}]})
        marked.append({**qa, "text": x.passage, "label": [[start, end, "A"]]})
        del marked[-1]["answers"]
    yield from map(json.dumps, [{"data": [{"paragraphs": nested}]}, tasks, marked])
    for rows in (plain, hub):
        cells = [list(row.values()) for row in rows]
        yield "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
        yield json.dumps({name: dict(enumerate(row[name] for row in rows)) for name in rows[0]})
        yield json.dumps(dict(enumerate(rows)))
        yield json.dumps({"columns": list(rows[0]), "data": cells})
        yield from (table(rows[0], *cells, delimiter=delimiter) for delimiter in ",;\t|")


@settings(max_examples=60)
@given(st.lists(examples(), min_size=1, max_size=3))
def test_every_layout_gives_back_what_was_written(read, written):
    for content in in_every_layout(written):
        assert read(content) == written, content


@given(st.lists(TEXT | st.text(st.characters(min_codepoint=1), max_size=5), max_size=4))
def test_a_printed_list_is_read_back(texts):
    starts = list(range(len(texts)))
    value = {"text": texts, "answer_start": starts}
    arrays = {"text": np.array(texts, object), "answer_start": np.int32(starts)}
    for printed in (repr(value), json.dumps(value, ensure_ascii=False), repr(arrays)):
        assert parse_cell(printed) == value
    assert parse_cell(str(np.array(texts, object))) == texts  # with no commas


def places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def json_layouts():
    for content in LAYOUTS.values():
        with contextlib.suppress(ValueError):
            yield json.dumps(json.loads(content))


@settings(max_examples=400)
@given(st.sampled_from(list(json_layouts())), st.integers(0, 99), ANY_JSON)
def test_any_value_in_any_place_is_read_or_refused_in_a_line(read, content, index, value):
    document = json.loads(content)
    found = list(places(document))
    node, key = found[index % len(found)]
    node[key] = value
    try:
        examples = read(json.dumps(document))
    except UserError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert all(0 <= x.span[0] < x.span[1] <= len(x.passage) for x in examples if x.span)


@settings(max_examples=300)
@given(st.text("ab \n", max_size=30), st.text("ab ", min_size=1, max_size=4), st.integers(0, 32))
def test_mending_agrees_with_a_slow_search(passage, text, near):
    assume(text.strip())
    pattern = r"\s+".join(text.split())
    whole, any_part = (
        [match.span(1) for match in re.finditer(f"(?={edge}({pattern}){edge})", passage)]
        for edge in (r"\b", "")
    )
    expected = min(whole or any_part, key=lambda span: abs(span[0] - near), default=None)
    assert Locator(passage).find(text, near) == expected
