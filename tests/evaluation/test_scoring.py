"""Span search, ensembles of rankings, the metrics and predictions files."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanreader import Answer, UserError, evaluate_predictions
from spanreader.evaluation.metrics import score_answer
from spanreader.inference import search
from spanreader.inference.search import Reading, combine
from tests.helpers import assert_close, write_flat
from tests.reference import softmax


def reading(start, end, joint_length=None):
    offsets = np.array([(2 * n, 2 * n + 1) for n in range(len(start))])
    passage = "a b c d e f g h i j k l"
    return Reading(passage, offsets, np.float32(start), np.float32(end), joint_length)


def test_span_search_finds_what_separate_argmax_misses():
    crossed = reading([0, 0, 9], [9, 0, 1])
    assert crossed.best_spans(15)[0].text == "c"
    assert crossed.separate_argmax() == []
    assert reading([0, 9, 0], [0, 0, 9]).separate_argmax()[0].text == "b c"


@given(st.integers(1, 12), st.integers(1, 6), st.integers(1, 30), st.sampled_from([7, 2**20]))
def test_top_spans_match_a_search_of_every_span(length, longest, count, block):
    start, end = np.random.default_rng(length).normal(size=(2, length))
    spans = [(i, j) for i in range(length) for j in range(i, min(length, i + longest))]
    ranked = sorted(zip(softmax([start[i] + end[j] for i, j in spans]), spans, strict=True))[::-1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_BLOCK_SPANS", block)
        answers = reading(start, end).best_spans(longest, count)
    assert [(a.start // 2, a.end // 2) for a in answers] == [span for _, span in ranked[:count]]
    assert [a.score for a in answers] == pytest.approx([p for p, _ in ranked[:count]], abs=1e-6)


@given(st.integers(1, 12), st.integers(1, 6))
def test_after_a_joint_softmax_a_start_or_end_has_the_probability_of_its_spans(length, longest):
    start, end = np.random.default_rng(length).normal(size=(2, length))
    spans = [(i, j) for i in range(length) for j in range(i, min(length, i + longest))]
    shares = softmax([start[i] + end[j] for i, j in spans])
    starts, ends = (np.bincount(side, shares) for side in zip(*spans, strict=True))
    joint = reading(start, end, longest)
    assert_close(joint.probabilities(), [starts, ends])
    assert_close(joint.loss(0, length - 1), -np.log(starts[0] * ends[-1]))


def test_separate_argmax_ignores_a_drift_that_a_joint_softmax_cannot_see():
    drift = 5 * np.arange(6)
    start, end = drift + np.array([0, 0, 9, 0, 0, 0]), np.array([0, 0, 9, 0, 0, 0]) - drift
    assert reading(start, end).separate_argmax() == []
    assert reading(start, end, joint_length=3).separate_argmax()[0].text == "c"


def test_an_ensemble_averages_by_character_offsets():
    one = [Answer("a", 0, 1, 0.5), Answer("b", 2, 3, 0.375)]
    other = [Answer("a", 4, 5, 0.625), Answer("b", 2, 3, 0.375)]
    expected = [Answer("b", 2, 3, 0.375), Answer("a", 4, 5, 0.3125), Answer("a", 0, 1, 0.25)]
    assert combine([one, other]) == expected
    assert combine([one, other], [1, 3])[0] == Answer("a", 4, 5, 0.46875)


@pytest.mark.parametrize(
    ("prediction", "references", "expected"),
    [
        ("The  Red kite!", ["a red kite"], (1, 1)),
        ("red red kite", ["red hawk", "red kite on high"], (0, 4 / 7)),
        ("theatre", ["atre"], (0, 0)),
        ("the", ["."], (1, 0)),  # as in the official script
        (None, ["."], (0, 0)),
    ],
)
def test_metrics(prediction, references, expected):
    assert score_answer(prediction, references) == pytest.approx(expected)


@pytest.fixture
def score(tmp_path):
    rows = [("=SUM(A1) by oak", "+Who?", "oak"), ("@elm", "-What?", "elm"), ("\t=ash", "?", "")]
    data = write_flat(tmp_path / "data.jsonl", rows)

    def score(text, **options):
        (tmp_path / "answers.json").write_text(text)
        return evaluate_predictions(tmp_path / "answers.json", data, **options)

    return score


def test_missing_extra_and_unanswerable_questions_are_counted(score, caplog):
    assert score('{"q0": "by oak", "other": "x"}') == pytest.approx(
        {"exact_match": 0, "f1": 100 / 3}
    )
    assert "1 questions are unanswered and score 0 ('q1')" in caplog.text
    assert "1 predictions match no question ('other')" in caplog.text
    assert "1 questions have no answer, and are not scored" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('["oak"]', "not a predictions file"),
        ('{"q0": 1854}', "answer to 'q0' is not text"),
        ('{"q0": "a", "q0": "b"}', "answers 'q0' more than once"),
        ('{"x": "a"}', "No id of"),
    ],
)
def test_bad_predictions_are_refused(score, text, message):
    with pytest.raises(UserError, match=message):
        score(text)


def test_details_stay_text_in_a_spreadsheet(score, tmp_path):
    score(json.dumps({"q0": "=SUM(A1)", "q1": "elm \ud800"}), details=tmp_path / "details.csv")
    with open(tmp_path / "details.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["passage"] for row in rows] == ["'=SUM(A1) by oak", "'@elm", "'\t=ash"]
    assert [row["question"] for row in rows] == ["'+Who?", "'-What?", "?"]
    assert [row["prediction"] for row in rows] == ["'=SUM(A1)", "elm \\ud800", ""]
    assert [row["f1"][:4] for row in rows] == ["0.0", "0.66", ""]
