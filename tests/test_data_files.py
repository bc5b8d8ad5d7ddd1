"""Every layout of a data file, as people save it, and every refusal."""

import csv
import gzip
import io
import json

import pytest

from spanreader import UserError
from spanreader.preprocessing import limits
from spanreader.preprocessing.examples import Example, read_examples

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
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples(tmp_path / name)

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


@pytest.mark.parametrize(
    ("text", "offset", "span", "said"),
    [
        ("port", 20, (21, 25), "1 answer offsets were wrong"),
        ("port", -4, (3, 7), "1 answer offsets were wrong"),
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
    "after question '7': .* has no 'question'": squad(QA, {"query": "Why?"}),
    "has no 'context'": json.dumps(QA),
    "expected an object but found 3": "[3]",
    "question must be text": squad({**QA, "question": ["Why?"]}),
    "answer_start must be an integer": squad(
        {**QA, "answers": [{"text": "x", "answer_start": 1.5}]}
    ),
    "needs 'char_spans'": squad({**QA, "detected_answers": [{}]}),
    "neither JSON nor a table": "text,query\na,b",
    "two columns for the passage": "passage,context,question\na,b,c",
    "line 3: 4 cells stand under 3 columns": "passage,question,answer\na,b,a\nYes, sir,Who?,sir",
    "line 2: unexpected end of data": 'passage,question\n"open,b\nc,d',
    "deeper than 100": "[" * 101 + "]" * 101,
    "nests deeper": "[" * 100_000,
    "question '7': the question has 2,001": squad({**QA, "question": "x" * 2001}),
    "the passage has 5,000,002": squad(QA, passage="a " * 2_500_001),
    "word at character 2 ": squad(QA, passage="a " + "x" * 10_001),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_file_and_the_cause(read, message):
    with pytest.raises(UserError, match=message) as refusal:
        read(REFUSALS[message])
    assert "data.json" in str(refusal.value)
    assert "\n" not in str(refusal.value)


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
