"""The paired test, and `spanreader compare`."""

import json
import os
import shutil
from functools import partial

import numpy as np
import pytest
from scipy import stats

from spanreader import Answer, Reader, UserError, compare_systems, evaluate_reader
from spanreader.evaluation.bootstrap import paired_test
from spanreader.experiments.study.recording import score_answers
from spanreader.experiments.study.records import RESULTS, load_records, read_answers, write_record
from spanreader.preprocessing.examples import Example, read_examples
from tests.helpers import ROOT, SAMPLE, write_flat
from tests.processes import refusal, succeed


def made_up(random, passages, gain=0.0):
    """Two systems' differences in score. Each is better on some passages, as real ones are."""
    passage_of = np.repeat(np.arange(passages), random.integers(1, 9, passages))
    skill = random.beta(2, 1, (2, passages))[:, passage_of] + [[0], [gain]]
    right = random.random(skill.shape) < skill
    scores = np.stack([right, np.maximum(right, random.random(skill.shape) ** 3)], axis=-1)
    examples = [Example("", "", str(number)) for number in passage_of]
    return examples, passage_of, scores[1] - scores[0]


def test_the_paired_test_agrees_with_scipy():
    examples, passage_of, differences = made_up(np.random.default_rng(3), 150, gain=0.04)
    ours = paired_test(examples, differences)
    for column, (name, p) in enumerate([("exact_match", "exact_match_p_value"), ("f1", "p_value")]):
        theirs = stats.bootstrap(
            (np.bincount(passage_of, 100 * differences[:, column]), np.bincount(passage_of)),
            lambda totals, counts, axis: totals.sum(axis) / counts.sum(axis),
            paired=True,
            method="percentile",
            n_resamples=20_000,
            rng=0,
        )
        tail = min(np.mean(sign * theirs.bootstrap_distribution <= 0) for sign in (1, -1))
        assert ours[f"{name}_difference"] == pytest.approx(100 * differences[:, column].mean())
        near = 0.15 * theirs.standard_error
        assert ours[f"{name}_interval"] == pytest.approx(theirs.confidence_interval, abs=near)
        assert 0.02 < tail < 0.4
        assert ours[p] == pytest.approx(2 * tail, abs=0.03)


def test_with_no_true_difference_it_rejects_about_one_time_in_twenty():
    random, ours, by_question = np.random.default_rng(0), [], []
    for _ in range(400):
        examples, _, differences = made_up(random, 60)
        ours.append(paired_test(examples, differences)["p_value"])
        by_question.append(stats.ttest_1samp(differences[:, 1], 0).pvalue)
    assert 0.03 <= np.mean(np.array(ours) < 0.05) <= 0.08
    assert np.mean(np.array(by_question) < 0.05) > 0.11  # the trap that resampling passages avoids


@pytest.fixture
def folder(tmp_path):
    """40 questions. The file `right-N.json` has the first N of them right."""
    write_flat(tmp_path / "data.jsonl", [(f"oak elm {n}", "What?", "oak") for n in range(40)])
    for right in (10, 20, 30, 32):
        answers = {f"q{n}": "oak" if n < right else "elm" for n in range(40)}
        (tmp_path / f"right-{right}.json").write_text(json.dumps(answers))
    return tmp_path


@pytest.fixture
def files(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return folder


def run(expecting, folder, arguments):
    flags = [*arguments.split(), "--data_file=data.jsonl"]
    return expecting("compare", *flags, prepare=partial(os.chdir, folder))


def test_it_gives_b_minus_a_and_says_what_that_covers(folder):
    result = json.loads(run(succeed, folder, "right-10.json right-30.json --json").stdout)
    assert result["f1_difference"] == result["exact_match_difference"] == 50
    assert result["f1_interval"] == pytest.approx([35, 65], abs=2.5)  # a binomial's
    assert result["p_value"] < 0.001
    assert (result["a"]["f1"], result["b"]["f1"], result["passages"]) == (25, 75, 40)
    text = " ".join(run(succeed, folder, "right-30.json right-10.json").stdout.split())
    assert "F1 75.00 25.00 -50.00" in text
    assert "A has a higher F1 than B" in text
    assert "does not cover the luck of training" in text


def test_a_system_does_not_differ_from_itself(files):
    result = compare_systems("right-20.json", files / "right-20.json", "data.jsonl")
    assert (result["f1_difference"], result["f1_interval"], result["p_value"]) == (0, [0, 0], 1)
    assert "no clear difference" in result["verdict"]


@pytest.mark.parametrize(
    "seeds", ["right-3*.json", "right-30.json, right-32.json", ["right-30.json", "right-32.json"]]
)
def test_seeds_are_averaged_and_their_spread_is_given(files, seeds):
    result = compare_systems("right-[12]0.json", seeds, "data.jsonl")
    assert result["b"]["seed_f1"] == {"right-30.json": 75, "right-32.json": 80}
    assert result["f1_difference"] == pytest.approx(77.5 - 37.5)
    assert f"standard error of {np.hypot(12.5, 2.5):.2f}" in result["notes"][1]


def test_a_name_with_a_comma_and_brackets_is_one_file(files):
    shutil.copy("right-30.json", "rate=[1,2].json")
    assert compare_systems("right-20.json", "rate=[1,2].json", "data.jsonl")["f1_difference"] == 25


def test_a_record_is_compared_only_on_its_own_data_file(files):
    record = {"main": "search", "scores": {"dev": {"search": {"f1": 100.0}}}}
    write_record(
        files / "results/all", record, read_examples("data.jsonl"), [Answer("oak", 0, 3, 1.0)] * 40
    )
    assert compare_systems("right-10.json", "results/all/", "data.jsonl")["f1_difference"] == 75
    for count in (39, 40):
        write_flat(files / "other.jsonl", [("elm oak", "What?", "oak")] * count)
        with pytest.raises(UserError, match=r"was not scored on other\.jsonl"):
            compare_systems("results/all", "results/all", "other.jsonl")


@pytest.mark.parametrize(
    "path", ["shipped", ROOT / "tests/released/format-1/run"], ids=["onnx", "run"]
)
def test_a_path_its_reader_and_their_predictions_are_the_same_system(path, tmp_path):
    reader, dev = Reader.load(path), SAMPLE / "dev.json"
    f1 = evaluate_reader(reader, dev, output=tmp_path / "answers.json")["f1"]
    result = compare_systems(tmp_path / "answers.json", [reader, path], dev)
    assert list(result["b"]["seed_f1"].values()) == pytest.approx([f1, f1])
    assert result["f1_interval"] == [0, 0]
    assert "too few passages" in result["verdict"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("right-10.json", "Name two systems, A and B, not 1"),
        ("right-10.json right-30.json right-32.json", "put their pattern in quotes"),
        ("right-10.json wrong-*", "wrong-* is no predictions file"),
        ("right-10.json right-30.json,", "is empty"),
        ("right-10.json .", "holds no saved reader"),
        ("right-10.json right-3* --report=right-32.json", "is the input right-32.json"),
        ("right-10.json right-30.json --report=data.jsonl", "is the file of --data_file"),
    ],
)
def test_a_mistake_is_one_line(folder, arguments, message):
    assert message in run(refusal, folder, arguments)


def test_our_records_keep_their_intervals_and_are_compared_by_name(real_data):
    dev, records = real_data / "squad/dev-v1.1.json", load_records()
    examples, recorded = read_examples(dev), records["sos"]["scores"]["dev"]["argmax"]
    answers = read_answers(RESULTS / "sos", [x.passage for x in examples])
    scores = score_answers(examples, answers)
    for key in ("f1", "f1_interval", "exact_match_interval", "first_reference"):
        assert scores[key] == pytest.approx(recorded[key], abs=1e-9)
    assert scores["by_question_word"] == recorded["by_question_word"]
    gain = records["bidaf"]["scores"]["dev"]["search"]["f1"] - recorded["f1"]
    assert compare_systems("sos", "bidaf", dev)["f1_difference"] == pytest.approx(gain)
