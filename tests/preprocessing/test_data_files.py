"""Every layout of a data file, as people save it, and every refusal."""

import csv
import gc
import gzip
import io
import json
import pickle

import numpy as np
import pytest

from spanreader import UserError
from spanreader.preprocessing import limits
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.preprocessing.files import read_text
from spanreader.preprocessing.formats.columns import parse_columns

PASSAGE = 'The "Aurora" sails from Troms\xf8; at dawn, daily.\nIt docks in Bod\xf8.'
QUESTION, ANSWER, START = "Where does it sail from?", "Troms\xf8", 24
EXPECTED = Example("7", QUESTION, PASSAGE, "", (ANSWER,), (24, 30))
QA = {"id": "7", "question": QUESTION, "answers": [{"text": ANSWER, "answer_start": START}]}
FLAT = {**QA, "context": PASSAGE, "answers": {"text": [ANSWER], "answer_start": [START]}}


def squad(*questions, passage=PASSAGE):
    return json.dumps({"data": [{"paragraphs": [{"context": passage, "qas": list(questions)}]}]})


def table(*rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


HEADER, ROW = ["id", "passage", "question", "answer"], ["7", PASSAGE, QUESTION, ANSWER]
MRQA = {
    "context": PASSAGE,
    "qas": [
        {
            "qid": "7",
            "id": "other",
            "question": QUESTION,
            "answers": [ANSWER],
            "detected_answers": [{"text": ANSWER.lower(), "char_spans": [[24, 29]]}],
        }
    ],
}
PLAIN = {"id": 7, "context": PASSAGE, "question": QUESTION, "answer": ANSWER}
SPAN = {"start": 24, "end": 30}
LABEL = {**SPAN, "text": ANSWER, "labels": ["Answer"]}
TEXT = {"id": 7, "text": PASSAGE, "question": QUESTION}


def with_cell(cell, passage=PASSAGE):
    return table(HEADER, ["7", passage, QUESTION, cell])


def task(*annotations, **data):
    return json.dumps([{"id": 7, "data": data, "annotations": list(annotations)}])


def annotation(*values, cancelled=False, **typed):
    results = [{"from_name": "mark", "value": value} for value in values]
    results += [{"from_name": name, "value": {"text": [text]}} for name, text in typed.items()]
    return {"was_cancelled": cancelled, "result": [*results, {"type": "relation"}]}


LAYOUTS = {
    "squad": squad(QA),
    "squad 2.0": squad({**QA, "is_impossible": False}),
    "annotation export": squad({**QA, "id": 7, "category": None}),
    "offset as text": squad({**QA, "answers": [{"text": ANSWER, "answer_start": "24"}]}),
    "flat lines": json.dumps(FLAT) + "\r\n\r\n",
    "flat list": json.dumps([FLAT], indent=2, ensure_ascii=False),
    "flat under data": json.dumps({"version": 1, "data": [FLAT]}),
    "mrqa": '{"header": {"dataset": "x"}}\n' + json.dumps(MRQA),
    "csv": table(HEADER, ROW),
    "csv, semicolons": table(HEADER, ROW, delimiter=";"),
    "csv, tabs": table(HEADER, ROW, delimiter="\t"),
    "csv, as typed": table(
        ["Ferries"], [], ["ID ", "Context", "Question", "Answer text"], ROW, [""]
    ),
    "csv from pandas": table(["", *HEADER, "answer_start"], [0, *ROW, "24.0"]),
    "csv with an exponent": table([*HEADER, "answer_start"], [*ROW, "2.4E+01"]),
    "csv, padded": "\n".join(map(", ".join, [HEADER, ["7", table([PASSAGE]).strip(), *ROW[2:]]])),
    "csv, a blank before a quote": with_cell(ANSWER).replace('7,"', '7, "'),
    "csv, answer under text": table(["id", "context", "question", "text", "start"], [*ROW, 24]),
    "csv, flattened": table(
        [*HEADER[:3], "answers.text", "answers.answer_start"], [*ROW[:3], [ANSWER], "[24]"]
    ),
    "cell from Python": with_cell(FLAT["answers"]),
    "cell from JSON": with_cell(json.dumps(QA["answers"])),
    "cell from NumPy": with_cell({"text": np.array([ANSWER]), "answer_start": np.int32([24])}),
    "cell of NumPy scalars": with_cell([{"text": np.str_(ANSWER), "answer_start": np.int64(24)}]),
    "cell from Label Studio": with_cell(json.dumps([LABEL])),
    "other names": json.dumps(
        {"ID": 7, "Paragraph": PASSAGE, "question": QUESTION, "answerText": ANSWER}
    ),
    "pandas columns": json.dumps({name: {"0": value} for name, value in PLAIN.items()}),
    "pandas index": json.dumps({"7": {name: PLAIN[name] for name in list(PLAIN)[1:]}}),
    "pandas split": json.dumps({"columns": HEADER, "index": [3], "data": [ROW]}),
    "pandas table": json.dumps({"schema": {"fields": []}, "data": [{"index": 0, **PLAIN}]}),
    "lists by column": json.dumps({name: [value] for name, value in FLAT.items()}),
    "mrqa on the hub": json.dumps(
        {**PLAIN, "detected_answers": {"char_spans": [{"start": [24], "end": [29]}]}}
    ),
    "label studio": task(
        annotation({**LABEL, "start": 0, "end": 3, "text": "The"}, cancelled=True),
        annotation(LABEL),
        body=PASSAGE,
        source="timetable",
        question=QUESTION,
    ),
    "label studio, typed question": task(annotation(SPAN, question=QUESTION), body=PASSAGE),
    "label studio, short": json.dumps(
        {"id": 7, "body": PASSAGE, "question": QUESTION, "mark": [LABEL], "created_at": "today"}
    ),
    "doccano": json.dumps({**TEXT, "label": [[24, 30, "Answer"]], "Comments": []}),
    "doccano, relations": json.dumps(
        {**TEXT, "entities": [{"start_offset": 24, "end_offset": 30}]}
    ),
    "doccano, older": json.dumps(
        {"id": 7, "data": PASSAGE, "label": [[24, 30, "A"]], "metadata": {"question": QUESTION}}
    ),
    "prodigy": json.dumps(
        {
            "text": PASSAGE,
            "meta": {"id": 7, "question": QUESTION},
            "tokens": [{"text": "The", "start": 0, "end": 3}],
            "spans": [SPAN],
            "answer": "accept",
        }
    ),
    "entities beside the answer": json.dumps({**TEXT, "answer": ANSWER, "entities": [[0, 3, "X"]]}),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.json", **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples(tmp_path / name, columns)

    return read


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_example(read, layout):
    content = LAYOUTS[layout].encode()
    assert read(content) == [EXPECTED]
    assert read(b"\xef\xbb\xbf" + content) == [EXPECTED]
    assert read(gzip.compress(content), "data.json.gz") == [EXPECTED]


def test_a_csv_passage_may_be_longer_than_the_csv_module_allows(read):
    before = csv.field_size_limit()
    (example,) = read(table(HEADER, ["1", "word " * 50_000, "Which?", "word"]))
    assert len(example.passage) == 250_000
    assert csv.field_size_limit() == before


def test_questions_without_answers_are_kept(read):
    impossible = {**QA, "id": "a", "is_impossible": True}
    examples = read(squad(impossible, {**QA, "id": "b", "answers": []}, {"question": "Why?"}))
    assert [(x.id, x.answers, x.span) for x in examples] == [(n, (), None) for n in "ab3"]
    assert [x.unanswerable for x in examples] == [True, True, False]
    assert not read(squad({**QA, "answers": []}))[0].is_labelled
    assert read(table(["passage", "question"], ["A port.", "What?"]))[0].answers == ()


@pytest.mark.parametrize("empty", [[], {"text": [], "answer_start": []}, "{'text': array([])}"])
def test_an_empty_list_is_unanswerable_only_beside_answers(read, empty):
    row = {**FLAT, "answers": empty}
    assert read(json.dumps([row, FLAT]))[0].unanswerable
    assert read(table(HEADER, [*ROW[:3], empty], ROW))[0].unanswerable
    assert not read(json.dumps(row))[0].is_labelled


def test_a_table_can_mark_a_question_impossible(read):
    rows = [[*ROW, mark] for mark in ("TRUE", "False", "")]
    examples = read(table([*HEADER, "is_impossible"], *rows))
    assert [(x.unanswerable, x.answers) for x in examples] == [
        (True, ()),
        *[(False, (ANSWER,))] * 2,
    ]


@pytest.mark.parametrize("missing", [float("nan"), None, "", "nan", "NaN", "null", "n/a", "<NA>"])
def test_a_missing_value_is_no_answer_and_no_offset(read, caplog, missing):
    header = ["passage", "question", "answer", "answer_start"]
    rows = [["A banana.", "Who?", missing, 4], ["A banana.", "What?", "banana", missing]]
    for content in (table(header, *rows), json.dumps({"columns": header, "data": rows})):
        first, second = read(content)
        assert (first.is_labelled, first.span, second.span) == (False, None, (2, 8))
    assert "1 questions are not labelled ('1')" in caplog.text


@pytest.mark.parametrize("text", ["None", "[1]", "['a']", "[citation needed]"])
def test_an_answer_in_the_passage_is_text_whatever_it_looks_like(read, text):
    (example,) = read(with_cell(text, f"It gives {text} back."))
    assert (example.answers, example.span) == ((text,), (9, 9 + len(text)))


@pytest.mark.parametrize(
    "content",
    [
        task(annotation(LABEL, cancelled=True), body=PASSAGE, question=QUESTION),
        json.dumps({**TEXT, "label": []}),
        json.dumps({**TEXT, "spans": [SPAN], "answer": "reject"}),
        json.dumps({**TEXT, "_input_hash": 1, "answer": "accept"}),
    ],
    ids=["cancelled", "unmarked", "rejected", "accepted with no span"],
)
def test_a_task_without_a_valid_mark_is_not_labelled(read, content):
    assert read(f"{content}\n{json.dumps(FLAT)}") == [Example("7", QUESTION, PASSAGE), EXPECTED]


def test_offsets_count_the_blanks_that_start_a_passage(read):
    (example,) = read("context,question,answer,answer_start\n   a b  b,Which?,b,5")
    assert (example.passage, example.span) == ("   a b  b", (5, 6))


def test_columns_maps_any_names_in_any_layout(read):
    columns = parse_columns(["passage=Body", "question = q", "answer=gold"])
    row = {"id": 7, "body": PASSAGE, "q": QUESTION, "gold": ANSWER, "answer": "dawn"}
    nested = {"data": [{"body": row["body"], "qas": [{"id": 7, "q": QUESTION, "gold": ANSWER}]}]}
    for content in (json.dumps(row), json.dumps(nested), table(row, row.values())):
        assert read(content, **columns) == [EXPECTED]
    with pytest.raises(UserError, match="no 'glod' among the names 'id', 'body', 'q', 'gold'"):
        read(json.dumps(row), **columns | {"answer": "glod"})


@pytest.mark.parametrize("pairs", [["body"], ["body=passage"], ["id=a", "id=b"]])
def test_a_wrong_columns_flag_is_refused(pairs):
    with pytest.raises(UserError, match=r"^columns cannot"):
        parse_columns(pairs)


def test_a_labelled_file_never_passes_as_unlabelled(read, caplog):
    with pytest.raises(UserError, match="no answers, unless 'Gold' holds them"):
        read(table([*HEADER[:3], "Gold"], ROW))
    assert not read(table([*HEADER[:3], "Gold"], ROW), answer="")[0].is_labelled
    read(json.dumps({**TEXT, "svar": ANSWER}))
    assert "If one of the names 'svar' holds them" in caplog.text


@pytest.mark.parametrize(
    ("passage", "text", "offset", "span"),
    [
        ("Portland or Port", "Port", -1, (12, 16)),
        ("Portland or Port", "Port", 0, (12, 16)),
        ("Portland or port", "Port", 0, (0, 4)),
        ("Gate 4, or 4b", "4", 10, (5, 6)),
        ("At 4.5 or 4", "4", None, (10, 11)),
        ("\U0001f6a2" * 4 + " 4 or 4", "4", 9, (5, 6)),  # counted in UTF-16
        ("Airports and seaports", "port", 15, (16, 20)),
        ("Often Ten", "ten", None, (6, 9)),
        ("In Orl\xe9ans", "Orle\u0301ans", None, (3, 10)),
        ("It costs 40%.", "40 %", None, (9, 12)),
        ("\u6211\u5728\u5317\u4eac\u4f4f", "\u5317\u4eac", None, (2, 4)),
    ],
)
def test_mending_prefers_whole_words_and_follows_the_passage(read, passage, text, offset, span):
    question = {**QA, "answers": [{"text": text, "answer_start": offset}]}
    (example,) = read(squad(question, passage=passage))
    assert (example.span, example.answers) == (span, (passage[slice(*span)],))


@pytest.mark.parametrize(
    ("text", "offset", "span", "said"),
    [
        ("port", 20, (21, 25), "1 answer offsets were wrong"),
        ("port", -4, (10, 14), "1 answer offsets were wrong"),
        (" port\n", 9, (10, 14), "1 answer offsets were wrong"),
        ("port", None, (10, 14), "1 answers have no offset"),
        ("quay", 3, None, "1 answers are not in their passage ('7')"),
    ],
)
def test_offsets_are_recovered_aloud(read, caplog, text, offset, span, said):
    question = {**QA, "answers": [{"text": text, "answer_start": offset}]}
    (example,) = read(squad(question, passage="Airports, port and a port."))
    assert (example.span, example.answers) == (span, (text,))
    assert said in caplog.text


def test_repeated_ids_and_empty_texts_are_named(read, caplog):
    blank = [{**FLAT, "id": "q", "question": "\u200b "}, {**FLAT, "id": "p", "context": None}]
    assert len(read(json.dumps([FLAT, FLAT, *blank]))) == 4
    assert "1 ids are used more than once ('7')" in caplog.text
    assert "1 questions are empty, and get no answer ('q')" in caplog.text
    assert "1 questions have an empty passage, and get no answer ('p')" in caplog.text


REFUSALS = {
    "holds no questions": " \n",
    r"not valid JSON \(.*line 2 column": json.dumps(FLAT) + '\n{"id": ',
    "not UTF-8": squad(QA).encode("utf-16"),
    "after question '7': .* no question among the names 'context', 'query'": squad(
        QA, {"query": "Why?"}
    ),
    "no passage among the names 'id', 'question', 'answers'. .* with columns": json.dumps(QA),
    "expected an object but found 3": "[3]",
    "question must be text": squad({**QA, "question": ["Why?"]}),
    "answer_start must be an integer": squad(
        {**QA, "answers": [{"text": "x", "answer_start": 1.5}]}
    ),
    "needs 'char_spans'": squad({**QA, "detected_answers": [{}]}),
    "has JSON from line 2": "// exported\n" + json.dumps(FLAT),
    "no header that can be used.* the names 'text', 'query'": "Ferries\ntext;query\na;b",
    "two columns for the passage": "passage,context,question\na,b,c",
    "line 3: 4 cells stand under 3 columns": "passage,question,answer\na,b,a\nYes, sir,Who?,sir",
    "line 2: unexpected end of data": 'passage,question\n"open,b\nc,d',
    "deeper than 100": "[" * 101 + "]" * 101,
    "nests deeper": "[" * 100_000,
    "question '7': the question has 2,001": squad({**QA, "question": "x" * 2001}),
    "the passage has 5,000,002": squad(QA, passage="a " * 2_500_001),
    "word at character 2 ": squad(QA, passage="a " + "x" * 10_001),
    "word at character 0 ": squad(QA, passage="1," * 2_000_000),
    "word at character 1 ": squad(QA, passage="-" + "v2.x" * 2501),
    "word at character 3 ": squad(QA, passage="\u5317\u4eac a" + "\u0301" * 10_000),
    "line 2: it has an offset, but there is no answer among .*'svar'": table(
        [*HEADER[:3], "svar", "answer_start"], [*ROW, 24]
    ),
    "line 2: .* cannot be read, as it is not one whole value": with_cell("{'text': ['Bod"),
    "cannot be read, as '...' in it has no quotes": with_cell("['a' ... 'z']"),
    "cannot be read, as '__import__' in it": with_cell("['a', __import__('os').getpid()]"),
    "cannot be read, as it nests deeper": with_cell("[" * 101 + "]" * 101),
    "cannot be read, as it is past the limit": with_cell("[" + "[]," * 400_000 + "]"),
    "the span from 24 to 99 is not in the passage": json.dumps({**TEXT, "label": [[24, 99, "A"]]}),
    "'question' and 'context' differ in rows": json.dumps({"context": ["a"], "question": []}),
    "'data' does not fit 'columns'": json.dumps({"columns": HEADER, "data": [ROW[:2]]}),
    "is_impossible must be true or false": squad({**QA, "is_impossible": "perhaps"}),
    "is a Python pickle.* Export it as CSV": pickle.dumps(FLAT),
    "is a gzip archive.* Unpack it": gzip.compress(b"{}"),
    "is an old or encrypted Office file": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "is word2vec's binary format": b"1 2\nthe " + np.float32([0.1, -0.3]).tobytes(),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_file_and_the_cause(read, message):
    with pytest.raises(UserError, match=message) as refusal:
        read(REFUSALS[message])
    assert "data.json" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_long_runs_that_are_not_one_word_are_read(read):
    for passage in ("\u5317\u4eac" * 6000, "1,,2.." * 3000, "x" * 10_000 + ". Yes"):
        assert read(squad(QA, passage=passage))[0].passage == passage


def test_json_that_is_nearly_all_brackets_is_refused_unparsed(read, monkeypatch):
    monkeypatch.setattr(limits, "JSON_FREE_CONTAINERS", 100)
    for content in ("[" + "[]," * 1000, '{"data": [' + "{}, " * 1000, "[]\n" * 1000):
        with pytest.raises(UserError, match=r"limit of \d+ lists and objects"):
            read(content)
    assert len(read(squad(*[QA] * 1000))) == 1000
    assert read(squad(QA, passage='"[{' * 1000 + "[" * 5000))[0].passage.endswith("[")


def test_the_cycle_collector_rests_while_a_file_is_read(read):
    content, passes = squad(*[QA] * 3000), []
    gc.collect()
    gc.callbacks.append(lambda phase, _: passes.append(phase))
    try:
        read(content)
    finally:
        gc.callbacks.pop()
    assert passes.count("start") <= 1  # the one that was put off
    assert gc.isenabled()


def test_any_text_file_is_named_for_what_it_is(tmp_path):
    (tmp_path / "a.txt").write_text("%PDF-1.7")
    with pytest.raises(UserError, match="is a PDF document"):
        read_text(tmp_path / "a.txt")
    for text in ("PAR1 is a receptor.", "12 13\nTroms\xf8 \xe5r \u5317\u4eac"):
        (tmp_path / "a.txt").write_text(text, encoding="utf-8")
        assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pandas-answers.csv", [(17, "Bergen"), (27, "noon", "at noon"), (15, "40 cents")]),
        ("pandas-columns.json", [(17, "Bergen"), (15, "40 cents")]),
        ("not-a-number.jsonl", [(None,), (15, "40 cents")]),
        ("hub-mrqa.jsonl", [(17, "Bergen")]),
        ("label-studio.json", [(17, "Bergen")]),
        ("label-studio-min.json", [(17, "Bergen")]),
        ("answer-text.jsonl", [(17, "Bergen")]),
        ("text-column.csv", [(17, "Bergen")]),
        ("case-and-accents.csv", [(17, "Bergen"), (47, "Orl\xe9ans Quay")]),
        ("wrong-offsets.json", [(39, "Ten"), (18, "7")]),
    ],
)
def test_the_hard_files(hard_inputs, name, expected):
    examples = read_examples(hard_inputs / "exports" / name)
    assert [(x.span and x.span[0], *x.answers) for x in examples] == expected


def test_the_size_limit_holds_after_decompression(read, monkeypatch):
    monkeypatch.setattr(limits, "DATA_FILE_BYTES", 10_000)
    for name, content in (("a.json", b" " * 10_001), ("a.json.gz", gzip.compress(b" " * 10**6))):
        with pytest.raises(UserError, match="limit of 10,000 bytes"):
            read(content, name)


def test_a_cut_archive_and_a_folder_are_refused(read, tmp_path):
    with pytest.raises(UserError, match="cannot be unpacked"):
        read(gzip.compress(squad(QA).encode())[:-9], "data.json.gz")
    with pytest.raises(UserError, match="Is a directory"):
        read_examples(tmp_path)
