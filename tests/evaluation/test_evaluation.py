"""SQuAD 2.0, abstaining, whole articles, and what `evaluate.py` refuses."""

import json
import os
import shutil
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanreader import (
    Answer,
    Reader,
    UserError,
    compare_systems,
    evaluate_predictions,
    evaluate_reader,
)
from spanreader.evaluation import scoring as evaluation
from spanreader.evaluation.metrics import best_thresholds
from spanreader.evaluation.scoring import score_texts
from spanreader.preprocessing.articles import with_whole_articles
from spanreader.preprocessing.examples import Example, read_examples
from tests.helpers import ROOT, SAMPLE, snapshot, write_flat
from tests.processes import python, refusal, succeed
from tests.scripted import ScriptedReader, write_squad

OAK = "The oak fell."
DEV = f"--data_file={SAMPLE / 'dev.json'}"


def example(*answers):
    return Example("", "What?", OAK, answers=answers, unanswerable=not answers)


@pytest.mark.parametrize(
    ("text", "references", "expected"),
    [
        (None, (), (1, 1)),
        ("", (), (1, 1)),
        ("The.", (), (1, 1)),
        ("oak", (), (0, 0)),
        (None, ("oak",), (0, 0)),
        ("oak fell", ("oak",), (0, 2 / 3)),
        ("", ("oak", "."), (0, 0)),  # a reference without words is passed over
        ("", (".",), (1, 1)),  # unless it is the only one
    ],
)
def test_the_rules_of_squad_2(text, references, expected):
    unlabelled = Example("", "What?", OAK)
    scores = score_texts([example(*references), example(), unlabelled], [text, "wrong", ""])
    assert list(scores.values()) == pytest.approx(50 * np.array(expected))


@pytest.fixture
def mixed(tmp_path):
    """Two questions with an answer, and three without."""
    answers = ["oak", "oak fell", None, None, None]
    return write_squad(
        tmp_path / "mixed.json", {"Oak": {OAK: list(zip("abcde", answers, strict=True))}}
    )


def test_an_abstention_scores_and_a_missing_prediction_does_not(mixed, tmp_path, caplog):
    (tmp_path / "answers.json").write_text('{"a": "oak", "b": "oak", "c": "", "d": "oak"}')
    assert evaluate_predictions(tmp_path / "answers.json", mixed) == pytest.approx(
        {"exact_match": 40, "f1": 160 / 3, "total": 5}
        | {"HasAns_exact": 50, "HasAns_f1": 250 / 3, "HasAns_total": 2}
        | {"NoAns_exact": 100 / 3, "NoAns_f1": 100 / 3, "NoAns_total": 3}
    )
    assert "1 questions are unanswered and score 0 ('e')" in caplog.text


def test_the_best_threshold_is_one_that_min_confidence_reaches(mixed, tmp_path):
    sure = dict(a=0.875, b=0.5, c=0.25, d=0.125, e=0.125)
    reader = ScriptedReader(lambda q, _: Answer("oak", 4, 7, 1.0, confidence=sure[q]))
    scores = evaluate_reader(reader, mixed)
    best = {key: value for key, value in scores.items() if key.startswith("best")}
    assert best == pytest.approx(
        dict(best_exact=80, best_exact_thresh=0.125, best_f1=280 / 3, best_f1_thresh=0.5)
    )
    output = tmp_path / "answers.json"
    chosen = evaluate_reader(reader, mixed, min_confidence=0.5, output=output)
    assert (scores["NoAns_f1"], chosen["NoAns_f1"]) == (0, 100)
    assert chosen["f1"] == pytest.approx(best["best_f1"])
    assert json.loads(output.read_text()) == dict(a="oak", b="oak", c="", d="", e="")

    by_score = ScriptedReader(lambda q, _: Answer("oak", 4, 7, sure[q]))
    assert evaluate_reader(by_score, mixed) == scores


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from(["oak", "oak fell", "elm", ""]), st.integers(1, 5))
    )
)
def test_the_best_threshold_matches_a_trial_of_every_threshold(rows):
    answerable, texts, doubts = zip((False, "oak", 3), *rows, strict=True)
    examples = [example("oak") if each else example() for each in answerable]
    tried = [
        score_texts(examples, [t if d <= level else "" for t, d in zip(texts, doubts, strict=True)])
        for level in range(6)
    ]
    found = best_thresholds(examples, texts, doubts)
    for name, key in (("best_exact", "exact_match"), ("best_f1", "f1")):
        assert found[name] == pytest.approx(max(scores[key] for scores in tried))
        assert found[name] == pytest.approx(tried[int(found[f"{name}_thresh"])][key])


@pytest.mark.parametrize(
    ("name", "overall", "parts"),
    [
        (
            "bert",
            (78.97334649555775, 81.82635533198284),
            (75.39518900343643, 81.35415385147485, 82.26010101010101),
        ),
        (
            "bidaf-elmo",
            (65.43270812767358, 67.58550604191517),
            (63.71134020618557, 68.20780265386972, 67.01388888888889),
        ),
    ],
)
def test_squad_2_scores_agree_with_the_official_script(real_data, name, overall, parts):
    scores = evaluate_predictions(
        real_data / f"predictions/squad-2.0-{name}.json",
        real_data / "other/squad-2.0-dev-half.json",
    )
    found = [scores[key] for key in "exact_match f1 HasAns_exact HasAns_f1 NoAns_f1".split()]
    assert found == pytest.approx([*overall, *parts], abs=1e-9, rel=0)


def test_a_whole_article_is_its_paragraphs_joined_by_blank_lines(tmp_path):
    articles = {
        "Trees": {"An oak.": [("a", "oak"), ("b", None)], "An elm.": [("c", "elm")]},
        "Birds": {"A kite.": [("d", "kite")]},
    }
    file = write_squad(tmp_path / "data.json", articles)
    reader = ScriptedReader(lambda _, passage: Answer(passage[3:6], 3, 6, 1.0))
    assert evaluate_reader(reader, file)["HasAns_f1"] == pytest.approx(200 / 3)
    assert evaluate_reader(reader, file, whole_articles=True)["HasAns_f1"] == pytest.approx(100 / 3)
    assert [passage for _, passage in reader.asked[4:]] == [*["An oak.\n\nAn elm."] * 3, "A kite."]
    assert [x.span for x in with_whole_articles(read_examples(file))] == [
        (3, 6),
        None,
        (12, 15),
        (2, 6),
    ]
    untitled = write_flat(tmp_path / "flat.jsonl", [(OAK, "What?", "oak")])
    with pytest.raises(UserError, match="'q0' has no title"):
        evaluate_reader(reader, untitled, whole_articles=True)


def test_much_text_is_read_in_parts_with_progress(monkeypatch, caplog):
    monkeypatch.setattr(evaluation, "_CHARACTERS_AT_ONCE", 2 * len(OAK))
    caplog.set_level("INFO")
    reader = ScriptedReader(lambda question, _: Answer(question, 0, 1, 1.0))
    answers = evaluation.best_answers(reader, [Example("", letter, OAK) for letter in "abcde"])
    assert [answer.text for answer in answers] == list("abcde")
    assert caplog.messages == ["Answered 2 of 5 questions.", "Answered 4 of 5 questions."]


def test_the_script_reads_whole_articles_without_tensorflow(tmp_path):
    mill, oak = "The mill was finished in 1892.", "The oak fell in 1987."
    paragraphs = {
        mill: [("When was the mill finished?", "1892")],
        oak: [("When did the oak fall?", "1987")],
    }
    file = write_squad(tmp_path / "data.json", {"Mill": paragraphs})
    flags = [f"--data_file={file}", "--whole_articles", f"--report={tmp_path / 'errors.html'}"]
    result = python("-X", "importtime", "evaluate.py", *flags)
    assert json.loads(result.stdout) == {"exact_match": 100, "f1": 100}
    assert "onnxruntime" in result.stderr
    assert " tensorflow\n" not in result.stderr
    assert json.dumps(f"{mill}\n\n{oak}") in (tmp_path / "errors.html").read_text()


def test_answers_that_are_mostly_not_in_their_passages_stop_the_scoring(tmp_path):
    data, answers = tmp_path / "data.csv", tmp_path / "answers.json"
    data.write_text(f"body,q,gold\n{OAK},What?,oak\n{OAK},Did it?,yes\n{OAK},Why?,a storm\n")
    answers.write_text('{"1": "oak", "2": "yes", "3": "oak"}')
    flags = [f"--data_file={data}", f"--predictions={answers}"]
    flags.append("--columns=passage=body,question=q,answer=gold")
    error = refusal("evaluate", *flags)
    assert "2 of 3 answers are not in their passage, such as 'yes' for question '2'" in error
    scores = json.loads(succeed("evaluate", *flags, "--score_anyway").stdout)
    assert scores["f1"] == pytest.approx(200 / 3)


@pytest.mark.parametrize(
    "flags",
    [
        "--run_dir=my.npz --output=my.npz",
        "--run_dir=my.npz --details=run/../my.npz",
        "--run_dir=my.npz --report=soft",
        "--run_dir=soft --output=hard",
        "--run_dir=my.npz,run --output=run/reader.npz",
        "--run_dir=run --output=run/config.json",
        "--run_dir=run --details=run/checkpoint.npz",
        "--run_dir=run --glove=vectors.txt --output=vectors.txt",
        "--run_dir=run --details=new --report=new",
        "--predictions=vectors.txt --report=vectors.txt",
    ],
)
def test_no_output_replaces_an_input(tmp_path, flags):
    shutil.copytree(ROOT / "tests/released/format-1/run", tmp_path / "run")
    shutil.copy(tmp_path / "run/reader.npz", tmp_path / "my.npz")
    shutil.copy(SAMPLE / "vectors.txt", tmp_path)
    (tmp_path / "soft").symlink_to("my.npz")
    (tmp_path / "hard").hardlink_to(tmp_path / "my.npz")
    before = snapshot(tmp_path)
    message = refusal("evaluate", *flags.split(), DEV, prepare=partial(os.chdir, tmp_path))
    assert "Name a new file" in message
    assert snapshot(tmp_path) == before


def test_nor_does_an_output_from_python(mixed):
    before = mixed.read_text()
    with pytest.raises(UserError, match=r"is the (input|file of)"):
        evaluate_reader(ScriptedReader(None), mixed, output=mixed)
    with pytest.raises(UserError, match=r"is the (input|file of)"):
        evaluate_predictions(mixed, SAMPLE / "dev.json", details=mixed)
    assert mixed.read_text() == before


def test_nor_does_it_replace_the_reader_that_was_loaded(tmp_path):
    run = shutil.copytree(ROOT / "tests/released/format-1/run", tmp_path / "run")
    reader = Reader.load(run)
    for name in ("reader.npz", "config.json"):
        with pytest.raises(UserError, match=r"is the (input|file of)"):
            evaluate_reader(reader, SAMPLE / "dev.json", output=run / name)
        with pytest.raises(UserError, match=r"is the (input|file of)"):
            compare_systems(reader, reader, SAMPLE / "dev.json", report=run / name)


def test_a_reader_without_confidence_cannot_abstain():
    reader = Reader.load(ROOT / "tests/released/format-1/run")
    with pytest.raises(UserError, match="gives no confidence"):
        evaluate_reader(reader, SAMPLE / "dev.json", min_confidence=0.5)
