"""The robustness table, on readers whose weaknesses are known."""

import json
import re

import numpy as np
import pytest
from scipy import stats

from spanreader import Answer, UserError
from spanreader.evaluation.reliability import calibration_error, reliability, roc_area
from spanreader.experiments.robustness import measure_robustness
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.split import split_validation
from tests.helpers import SAMPLE
from tests.processes import refusal, succeed
from tests.scripted import ScriptedReader, write_squad


def test_the_area_under_the_curve_agrees_with_scipy():
    positives, negatives = np.random.default_rng(0).integers([[2], [0]], 9, (2, 50))
    expected = stats.mannwhitneyu(positives, negatives[:30]).statistic / (50 * 30)
    assert roc_area(positives, negatives[:30]) == pytest.approx(expected)


def test_the_calibration_error_weighs_each_bin_by_its_answers():
    bins = reliability([1.0, 0.9, 0.95, 0.25], [True, True, False, False])
    assert [each["answers"] for each in bins] == [1, 3]
    assert calibration_error(bins) == pytest.approx((0.25 + 3 * (0.95 - 2 / 3)) / 4)


@pytest.fixture
def examples(tmp_path):
    articles = {
        town: {f"Tree{n} in {town}.": [(f"Which is {n} of {town}?", f"Tree{n}")] for n in range(4)}
        for town in ("Graz", "Linz")
    }
    return read_examples(write_squad(tmp_path / "data.json", articles))


def first_word(question, passage):
    """Needs the question mark, ignores case, and knows whether the passage is the question's."""
    own = f"tree{question.split()[2]}" in passage.lower()
    end = 5 if question.endswith("?") else 4
    return Answer(passage[:end], 0, end, 0.5, confidence=0.75 if own else 0.125)


def test_each_row_shows_its_own_weakness(examples):
    reader = ScriptedReader(first_word, has_confidence=True)
    found = measure_robustness(reader, examples)
    cases = "plain typed_question lower_case article_paragraphs whole_article".split()
    assert [found[case]["f1"] for case in cases] == [100, 0, 100, 100, 25]
    assert found["whole_article"]["f1_change"] == -75
    assert ("which is 1 of graz", "Tree1 in Graz.") in reader.asked
    assert ("which is 1 of graz?", "tree1 in graz.") in reader.asked
    assert all(question.lower().split()[-1][:4] in text.lower() for question, text in reader.asked)
    assert (found["judged_by"], found["own_paragraph_auc"]) == ("confidence", 1)
    assert found["calibration_error"] == (0.25 + 0.125) / 2


def test_a_reader_without_confidence_is_judged_by_its_score(examples):
    reader = ScriptedReader(lambda _, passage: Answer(passage[:5], 0, 5, 0.875))
    found = measure_robustness(reader, examples, questions=5, article_questions=2)
    assert (found["judged_by"], found["own_paragraph_auc"]) == ("score", 0.5)
    assert found["reliability"] == [{"answers": 10, "confidence": 0.875, "right": 0.5}]
    assert (found["plain"]["questions"], found["whole_article"]["questions"]) == (5, 2)


def test_a_file_of_lone_paragraphs_is_refused(examples):
    with pytest.raises(UserError, match="Give a file of articles"):
        measure_robustness(ScriptedReader(first_word), examples[::4])


def test_the_command_measures_on_the_part_that_training_holds_out(tmp_path):
    flags = [f"--validation_of={SAMPLE / 'train.json'}", "--article_questions=2"]
    printed = succeed("robustness", *flags, "--json", f"--plot={tmp_path / 'plot.png'}").stdout
    _, held, _ = split_validation(read_examples(SAMPLE / "train.json"), "")
    assert json.loads(printed)["plain"]["questions"] == len(held)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    table = succeed("robustness", *flags, "--questions=3").stdout
    assert re.search(r"^As written +3 .*^Whole article as the passage +2 ", table, re.M | re.S)
    assert "End its name in .png" in refusal("robustness", *flags, f"--plot={tmp_path / 'a.txt'}")
