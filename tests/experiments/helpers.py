import pytest

from spanreader.evaluation.predictions import text_of
from spanreader.evaluation.scoring import score_texts
from spanreader.experiments.study.records import load_records, read_answers


def assert_spans_give_the_scores(results_dir, examples):
    records = load_records(results_dir)
    assert records
    for name, record in records.items():
        answers = read_answers(results_dir / name, [example.passage for example in examples])
        scores = record["scores"]["dev"][record["main"]]
        expected = {key: pytest.approx(scores[key]) for key in ("exact_match", "f1")}
        assert score_texts(examples, [text_of(answer) or None for answer in answers]) == expected


def cells(table, *columns):
    return [[row[table[0].index(name)] for name in columns] for row in table[1:]]
