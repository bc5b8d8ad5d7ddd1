"""Checks on SQuAD and on other people's files, in the folder that `SPANREADER_DATA` names."""

import json

import numpy as np
import pytest

from spanreader import Reader, evaluate_predictions, evaluate_reader
from spanreader.evaluation.scoring import score_texts
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.pairs import gold_tokens
from spanreader.preprocessing.text.tokens import TokenTable
from tests.helpers import SAMPLE, tiny, train_sample


@pytest.mark.parametrize(
    ("name", "exact_match", "f1"),
    [
        ("logistic-regression", 40.14191106906339, 50.98153647324461),
        ("match-lstm-boundary-ensemble", 67.63481551561021, 76.75556184979695),
        ("bert-ensemble", 86.20624408703878, 92.19557978351145),
    ],
)
def test_the_scorer_agrees_with_the_official_one(real_data, name, exact_match, f1):
    files = real_data / f"predictions/{name}.json", real_data / "squad/dev-v1.1.json"
    expected = {"exact_match": exact_match, "f1": f1}
    assert evaluate_predictions(*files) == pytest.approx(expected, abs=1e-9, rel=0)


def test_gold_token_spans_lose_almost_nothing(real_data):
    examples = read_examples(real_data / "squad/dev-v1.1.json")
    table, texts = TokenTable.of((x.passage for x in examples), "words-1"), []
    for example in examples:
        (first, last), offsets = gold_tokens(example, table), table[example.passage].offsets
        texts.append(example.passage[offsets[first, 0] : offsets[last, 1]])
    assert score_texts(examples, texts)["f1"] >= 99.7


@pytest.mark.parametrize(
    ("name", "questions", "said"),
    [
        ("haystack-export.json", 4, ""),
        pytest.param(
            "covid-qa.json", 1380, "234 answer offsets were wrong", marks=pytest.mark.slow
        ),
        pytest.param("mrqa-squad-dev.jsonl.gz", 10_507, "", marks=pytest.mark.slow),
        ("squad-2.0-dev-half.json", 6078, "3,168 questions have no answer"),
        ("add-one-sent.json", 1787, ""),
    ],
)
def test_other_peoples_files_train_and_evaluate(real_data, tmp_path, caplog, name, questions, said):
    file = real_data / "other" / name
    examples = read_examples(file)
    assert len(examples) == questions
    assert all(example.span for example in examples if example.answers)
    config = tiny("no_attention", hidden_size=4, long_passages="windows")
    validation = file if questions < 10 else None
    history = train_sample(
        config, tmp_path, train_file=file, validation_file=validation, max_steps=3
    )
    assert np.isfinite(history[-1]["validation_loss"])
    evaluate_reader(Reader.load(tmp_path), file, output=tmp_path / "answers.json")
    answers = json.loads((tmp_path / "answers.json").read_text())
    assert all(answers[x.id] and answers[x.id] in x.passage for x in examples)
    assert said in caplog.text


def test_awkward_text_trains_with_a_finite_loss(hard_inputs, tmp_path, caplog):
    file = hard_inputs / "awkward-text.json"
    files = dict(train_file=file, validation_file=file, glove=SAMPLE / "vectors.txt")
    (row,) = train_sample(tiny("mpcm", long_passages="cut"), tmp_path, **files, max_steps=3)
    assert np.isfinite([row["batch_loss"], row["validation_loss"]]).all()
    (left_out,) = (message for message in caplog.messages if "left out" in message)
    assert "1 left out" in left_out
    assert "answer-beyond-400-tokens" in left_out
