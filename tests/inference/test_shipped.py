"""The reader inside the package."""

import json
import re
import shutil

import pytest

from spanreader import Collection, Reader, evaluate_reader, fine_tuning_config, train_reader
from spanreader.documents.formats.reading import read_folder
from spanreader.experiments.study.records import load_records
from spanreader.inference.saved import SHIPPED_FILE, SavedReader, find_reader
from tests.helpers import ROOT, SAMPLE
from tests.processes import succeed

PASSAGE = (
    "The ferry leaves from Bergen at noon. It was built in 1987 by a Danish yard, and carries "
    "420 passengers. On Friday the crossing was cancelled because of a storm."
)


@pytest.fixture(scope="module")
def reader():
    return Reader.load()


def test_it_is_small_and_is_the_recorded_run():
    assert SHIPPED_FILE.stat().st_size <= 45e6
    config = SavedReader.read("shipped").config
    assert config == config.replace(**load_records()["distilled"]["config"])


def test_it_answers_ordinary_questions(reader):
    expected = {
        "Where does the ferry leave from?": "Bergen",
        "When was the ferry built?": "1987",
        "How many passengers does it carry?": "420",
    }
    assert {question: reader.answer(question, PASSAGE).text for question in expected} == expected


def test_it_takes_careless_typing_and_knows_when_there_is_no_answer(reader):
    careless = reader.answer("when was the ferry built", PASSAGE.lower(), min_confidence=0.5)
    assert careless.text == "1987"
    assert reader.answer("Who composed Turandot?", PASSAGE, min_confidence=0.2) is None


def test_it_has_learned_to_refuse_most_near_misses(reader, tmp_path):
    """The questions were written before this reader was trained."""
    passages = [passage.text for passage in read_folder(SAMPLE / "documents")]

    def is_refused(question):
        answers = reader.answer_batch([(question, passage) for passage in passages])
        return max(ranking[0].confidence for ranking in answers) < reader.threshold

    parking, *others = (ROOT / "tests/inference/unanswered_questions.txt").read_text().splitlines()
    assert sum(map(is_refused, others)) > len(others) / 2
    assert not is_refused("How much is the deposit?")
    assert reader.answer("Who is the CEO of Microsoft?", "Bananas.").confidence < 0.05
    assert reader.answer("Who owns the ferry?", PASSAGE).confidence < reader.threshold

    documents = Collection(SAMPLE / "documents", tmp_path, reader=reader)
    assert documents.ask(parking) == []
    assert sum(not documents.ask(question) for question in others) > len(others) / 2


@pytest.mark.xfail(strict=True, reason="It gives the fee for late rent a confidence of 0.72.")
def test_it_refuses_the_parking_question_without_the_help_of_search(reader):
    passages = read_folder(SAMPLE / "documents")
    answers = reader.answer_batch([("how much is the parking fee", x.text) for x in passages])
    assert max(ranking[0].confidence for ranking in answers) < reader.threshold


def test_it_answers_from_a_line_below_its_heading(reader):
    answer = reader.answer("What is the wifi password?", "notes > Wifi password\n\nblue-heron-42")
    assert answer.text == "blue-heron-42" and answer.confidence > reader.threshold


def test_the_scripts_use_it_without_a_run_dir(reader):
    flags = ["--question=When was the ferry built?", f"--context={PASSAGE}"]
    assert succeed("predict", *flags).stdout == "1987\n"
    scores = json.loads(succeed("evaluate", f"--data_file={SAMPLE / 'dev.json'}").stdout)
    assert scores == evaluate_reader(reader, SAMPLE / "dev.json")


def test_a_users_own_folder_of_that_name_comes_first(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained, "shipped")
    assert find_reader("shipped").resolve() == tmp_path / "shipped" / "reader.npz"
    assert len(Reader.load().encoder.words) > 50_000


def test_it_can_be_fine_tuned(tmp_path):
    options = dict(train_file=SAMPLE / "train.json", max_steps=20, evaluations=1)
    config = fine_tuning_config("shipped", batch_size=8)
    before, after = train_reader(config, tmp_path, init_from="shipped", **options)
    assert after["validation_loss"] < before["validation_loss"]


def test_its_card_gives_its_true_score(reader, real_data):
    scores = evaluate_reader(reader, real_data / "squad/dev-v1.1.json")
    card = (ROOT / "docs/shipped-reader.md").read_text()
    stated = map(float, re.search(r"\| 10,570 \| (\S+) / (\S+) \|", card).groups())
    # An int8 graph rounds a little differently on each kind of CPU.
    assert [scores["f1"], scores["exact_match"]] == pytest.approx(list(stated), abs=0.2)
