"""A reader's own threshold is the default wherever some questions have no answer."""

import json

import pytest

from spanreader import Reader, compare_systems, detail_rows, evaluate_reader
from tests.processes import python
from tests.scripted import write_squad

PASSAGE = "The ferry was built in 1987. It sails from Bergen at noon."
ARTICLES = {
    "Ferry": {PASSAGE: [("When was the ferry built?", "1987"), ("Who composed Turandot?", None)]}
}


@pytest.fixture(scope="module")
def reader():
    return Reader.load()


def test_scoring_abstains_by_default_and_says_below_what(reader, tmp_path):
    data, guesses = write_squad(tmp_path / "dev.json", ARTICLES), tmp_path / "guesses.json"
    scores = evaluate_reader(reader, data)
    assert (scores["f1"], scores["min_confidence"]) == (100, reader.threshold)
    always = evaluate_reader(reader, data, min_confidence=0, output=guesses)
    assert (always["f1"], always["best_f1"]) == (50, scores["best_f1"])
    assert compare_systems(guesses, reader, data)["f1_difference"] == 50
    assert detail_rows(reader, data) == detail_rows(reader, data, min_confidence=reader.threshold)


def test_every_question_is_answered_where_every_one_has_an_answer(reader, tmp_path):
    data = write_squad(
        tmp_path / "dev.json", {"Ferry": {PASSAGE: [("Who composed Turandot?", "It")]}}
    )
    assert "min_confidence" not in evaluate_reader(reader, data, output=tmp_path / "answers.json")
    assert all(json.loads((tmp_path / "answers.json").read_text()).values())


def test_predict_prints_an_unlikely_answer_with_a_warning():
    result = python("predict.py", "--question=Who composed Turandot?", f"--context={PASSAGE}")
    assert result.stdout.strip() and result.stdout.strip() in PASSAGE
    assert result.stderr.startswith("The passage probably does not tell.")
