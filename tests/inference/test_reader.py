"""Saved readers, and answering with them."""

import json
import pickle
import zipfile

import numpy as np
import pytest

from spanreader import Reader, UserError, evaluate_reader, storage
from spanreader.inference.search import Reading
from spanreader.preprocessing.examples import read_examples
from tests.helpers import SAMPLE, WORDS, assert_close, tiny_reader, write_flat
from tests.processes import succeed

QUESTION = "When was the mill finished?"
PASSAGE = "The mill stands in Graz. It was finished in 1892. Today forty people work there."


@pytest.fixture(scope="module")
def reader(trained):
    return Reader.load(trained)


def answering_with(reader, logits):
    """`logits` takes the passages' ids to (batch, start or end, words)."""
    reader._networks[0].backend.run = lambda inputs, _: np.swapaxes(logits(inputs["passage"]), 0, 1)
    return reader


def test_answers_are_slices_with_falling_probabilities(reader):
    answers = reader.answers(QUESTION, PASSAGE, top_k=1000)
    assert (answers[0].text, answers[0].start, answers[0].end) == ("1892", 44, 48)
    best = reader.answer(QUESTION, PASSAGE)
    assert (best.start, best.end, best.score) == (44, 48, pytest.approx(answers[0].score))
    assert all(PASSAGE[a.start : a.end] == a.text for a in answers)
    assert [a.score for a in answers] == sorted((a.score for a in answers), reverse=True)
    assert sum(a.score for a in answers) == pytest.approx(1)


def test_the_reader_has_learned_the_sample(reader):
    assert evaluate_reader(reader, SAMPLE / "dev.json")["f1"] > 90
    assert evaluate_reader(reader, SAMPLE / "dev.json", separate_argmax=True)["f1"] > 90


@pytest.mark.parametrize("use_native", ["1", "0"])
def test_a_new_process_gives_the_same_answers_on_either_path(trained, reader, use_native):
    passage = "Today twelve people work there. " * 90 + PASSAGE  # longer than a window
    flags = [f"--run_dir={trained}", f"--question={QUESTION}", f"--context={passage}", "--top_k=3"]
    command = succeed("predict", *flags, "--json", environment={"SPANREADER_NATIVE": use_native})
    expected = reader.answers(QUESTION, passage, 3)
    assert expected[0].text == "1892"
    assert json.loads(command.stdout) == [
        {
            "answer": a.text,
            "start": a.start,
            "end": a.end,
            "score": pytest.approx(a.score, abs=1e-4),
        }
        for a in expected
    ]


def test_a_batch_keeps_its_order_however_it_is_shared_out():
    reader = answering_with(tiny_reader("sos", max_answer_tokens=1), lambda x: np.stack([x, x], 1))
    reader._networks[0].backend.batch_tokens = 1
    numbers = np.random.default_rng(0).integers(1, 9, 50)
    found = reader.answer_batch(("Which?", "w0 " * (7 * n % 30) + f"w{n}") for n in numbers)
    assert [ranking[0].text for ranking in found] == [f"w{n}" for n in numbers]
    assert reader.answer_batch([]) == []


def test_new_lengths_cause_no_tracing(reader):
    for repeats in (1, 2, 40):
        reader.answer_batch([(QUESTION * repeats, PASSAGE * repeats)] * repeats)
    assert reader._networks[0].backend.forward.experimental_get_tracing_count() == 1


def test_an_empty_text_is_named_and_the_others_are_answered(reader, tmp_path, caplog):
    with pytest.raises(UserError, match="The passage is empty"):
        reader.answer(QUESTION, " \u200b")
    rows = [(PASSAGE, "\ufeff", "1892"), (PASSAGE, QUESTION, "1892")]
    scores = evaluate_reader(reader, write_flat(tmp_path / "d.json", rows), output=tmp_path / "out")
    assert scores["f1"] == 50
    assert json.loads((tmp_path / "out").read_text()) == {"q0": "", "q1": "1892"}
    assert "questions are empty, and get no answer ('q0')" in caplog.text


def test_limits_hold_for_texts_from_python_too(reader):
    with pytest.raises(UserError, match="Input 2: the question has"):
        reader.answer_batch([(QUESTION, PASSAGE), ("why " * 999, PASSAGE)])


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_a_missing_value_is_named_with_its_row(reader, missing):
    with pytest.raises(UserError, match=f"Input 2: the passage is {missing}, not text"):
        reader.answer_batch([(QUESTION, PASSAGE), (QUESTION, missing)])


def test_context_is_another_name_for_the_passage(reader):
    assert reader.answer(question=QUESTION, context=PASSAGE) == reader.answer(QUESTION, PASSAGE)


def test_a_span_keeps_its_raw_score_and_distinct_ones_do_not_overlap():
    logits = [[[5, 4, 0, 3], [0, 5, 1, 2]]]
    reader = answering_with(tiny_reader("sos", max_answer_tokens=2), lambda _: logits)
    found = reader.answers("Which?", "oak elm ash yew", 3)
    assert [(a.text, a.logit) for a in found] == [("oak elm", 10), ("elm", 9), ("oak", 5)]
    found = reader.answers("Which?", "oak elm ash yew", 9, distinct=True)
    assert [(a.text, a.logit) for a in found] == [("oak elm", 10), ("yew", 5), ("ash", 1)]


@pytest.mark.parametrize("logit", [np.nan, -1e30])
def test_a_reader_that_diverged_says_so(logit):
    reader = answering_with(tiny_reader("sos"), lambda _: [[[logit], [logit]]])
    with pytest.raises(UserError, match=r"its training diverged.*lower learning_rate"):
        reader.answer("Which?", "oak")


def test_too_many_spans_are_refused():
    tokens = np.zeros(10**6, "float32")
    with pytest.raises(UserError, match="Lower max_answer_tokens"):
        Reading("", tokens, tokens, tokens).best_spans(2_000_000)


def test_glove_adds_the_words_that_a_reader_lacks(trained, reader, tmp_path):
    lines = (SAMPLE / "vectors.txt").read_text().splitlines()
    year = next(line for line in lines if line.startswith("1892 "))
    (tmp_path / "more.txt").write_text("\n".join([*lines, year.replace("1892", "mdcccxcii")]))
    passage = PASSAGE.replace("1892", "MDCCCXCII")
    found = Reader.load(trained, glove=tmp_path / "more.txt").answer(QUESTION, passage)
    assert found.logit == reader.answer(QUESTION, PASSAGE).logit
    assert found.logit != reader.answer(QUESTION, passage).logit


def test_gold_answers_beyond_the_limit_are_counted(trained, tmp_path, caplog):
    data = write_flat(tmp_path / "d.json", [(PASSAGE, QUESTION, a) for a in ("1892", "in 1892")])
    evaluate_reader(Reader.load(trained, max_answer_tokens=1), data)
    assert "1 questions have only gold answers of more than 1 tokens" in caplog.text


def test_a_crossed_argmax_scores_zero_and_is_counted(tmp_path, caplog):
    reader = answering_with(tiny_reader("sos"), lambda _: [[[0, 0, 9], [9, 0, 1]]])
    data = write_flat(tmp_path / "d.json", [("oak elm ash", "Which?", "ash")])
    assert evaluate_reader(reader, data)["f1"] == 100
    assert evaluate_reader(reader, data, separate_argmax=True)["f1"] == 0
    assert "1 answers end before they start" in caplog.text

    joint = answering_with(
        tiny_reader("sos", span_softmax="joint"), lambda _: [[[0, 0, 9], [9, 0, 1]]]
    )
    assert evaluate_reader(joint, data, separate_argmax=True)["f1"] == 100


def test_each_token_of_a_long_passage_takes_its_own_logits():
    shapes = []

    def logits(ids):
        shapes.append(ids.shape)
        return np.stack([ids, -ids], axis=1)

    (network,) = answering_with(tiny_reader("sos", max_passage_tokens=10), logits)._networks
    numbers = np.random.default_rng(0).integers(0, WORDS - 2, 5000)
    (reading,) = network.read([("w1", " ".join(f"w{n}" for n in numbers))])
    assert reading.start.tolist() == (-reading.end).tolist() == (numbers + 2).tolist()
    assert max(length for _, length in shapes) == 10


@pytest.mark.parametrize("name", ["bidaf", "mpcm"])
def test_a_neighbour_with_a_long_word_changes_no_logit(name):
    (network,), short = tiny_reader(name)._networks, ("w1 a", "w2 w3 to be")
    (alone,) = network.read([short])
    beside, _ = network.read([short, ("w4 w5 w6", "w7 " * 20 + "x" * 30)])
    assert_close([alone.start, alone.end], [beside.start, beside.end], 1e-5)


def test_every_awkward_question_gets_a_slice_of_its_passage(reader, hard_inputs):
    examples = read_examples(hard_inputs / "awkward-text.json")
    rankings = reader.answer_batch((x.question, x.passage) for x in examples)
    for example, (answer,) in zip(examples, rankings, strict=True):
        assert example.passage[answer.start : answer.end] == answer.text != ""


def test_an_ensemble_of_different_readers_averages_them(trained, reader, tmp_path):
    tiny_reader("dcn").save(tmp_path / "reader.npz")
    members = [r.answers(QUESTION, PASSAGE, 10) for r in (reader, Reader.load(tmp_path))]
    ensemble = Reader.load(trained, tmp_path)
    best = ensemble.answer(QUESTION, PASSAGE)
    votes = [a.score for ranking in members for a in ranking if (a.start, a.end) == (44, 48)]
    assert (best.text, best.score) == ("1892", pytest.approx(sum(votes) / 2))
    weighted = Reader.load(trained, tmp_path, weights=[3, 1]).answer(QUESTION, PASSAGE)
    assert weighted.score == pytest.approx(0.75 * votes[0] + 0.25 * sum(votes[1:]))
    flags = [f"--run_dir={trained},{tmp_path}", f"--question={QUESTION}", f"--context={PASSAGE}"]
    (printed,) = json.loads(succeed("predict", *flags, "--weights=3,1", "--json").stdout)
    assert printed["score"] == pytest.approx(weighted.score, abs=1e-4)
    with pytest.raises(UserError, match=r"^weights must be 1 positive numbers"):
        Reader.load(weights=[1, 2])
    with pytest.raises(UserError, match="takes one reader"):
        evaluate_reader(ensemble, SAMPLE / "dev.json", separate_argmax=True)


def test_a_saved_reader_holds_every_weight_of_every_preset(tmp_path):
    from spanreader.models.presets import PRESETS

    for name in PRESETS:
        reader = tiny_reader(name)
        reader.save(tmp_path / "reader.npz")
        loaded = Reader.load(tmp_path).model
        assert loaded.config == reader.config
        for ours, theirs in zip(reader.model.weights, loaded.weights, strict=True):
            expected = np.float16(ours) if ours is reader.model.vectors else np.array(ours)
            np.testing.assert_array_equal(theirs, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, a: m.update(version=99), "of format 99.*Upgrade"),
        (lambda m, a: m.update(format="other"), "is not a spanreader reader"),
        (lambda m, a: m["config"].update(attention="os:system"), ": attention must be one of"),
        (lambda m, a: m["config"].update(novelty=1), "no setting 'novelty'"),
        (lambda m, a: m["words"].pop(), "does not fit its own settings"),
        (lambda m, a: a.pop("weights/mixing/bias"), "does not fit its own settings"),
    ],
)
def test_an_unfit_reader_is_refused(trained, tmp_path, change, message):
    manifest, arrays = storage.read_archive(trained / "reader.npz")
    change(manifest, arrays)
    storage.write_archive(tmp_path / "reader.npz", manifest, arrays)
    with pytest.raises(UserError, match=message):
        Reader.load(tmp_path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_loading_never_unpickles(trained, tmp_path):
    (tmp_path / "reader.npz").write_bytes((trained / "reader.npz").read_bytes())
    with (
        zipfile.ZipFile(tmp_path / "reader.npz", "a") as archive,
        archive.open("x.npy", "w") as file,
    ):
        np.save(file, np.array([Trap(tmp_path / "ran")]), allow_pickle=True)
    with pytest.raises(UserError, match="is damaged"):
        Reader.load(tmp_path)
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(Trap(tmp_path / "ran")))
    assert (tmp_path / "ran").exists()
