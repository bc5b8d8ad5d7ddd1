"""Several passages, no answer, confidence, varied text and teachers."""

import dataclasses
import itertools
import json
import re

import numpy as np
import pytest
from scipy.special import expit

from spanreader import Reader, UserError, evaluate_reader, fine_tuning_config, train_reader
from spanreader.inference.calibration import Calibration
from spanreader.inference.saved import SavedReader
from spanreader.layers.contracts import Targets
from spanreader.layers.decoders.loss import span_loss
from spanreader.preprocessing.augment.decoys import Decoys
from spanreader.preprocessing.augment.negatives import Negatives
from spanreader.preprocessing.augment.variation import Variation
from spanreader.preprocessing.examples import Example, read_examples
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.tokens import TokenTable
from spanreader.training.data import Sources, prepare_data
from tests.helpers import SAMPLE, assert_close, ragged_inputs, tiny, tiny_model, train_sample
from tests.processes import succeed

# Over all its starts and ends, the three passages weigh 7 x 6, 2 x 2 and 3 x 1.
START = np.log([[1, 2, 4], [1, 1, 1e-30], [3, 1e-30, 1e-30]]).astype("float32")
END = np.log([[3, 1, 2], [1, 1, 1e-30], [1, 1e-30, 1e-30]]).astype("float32")


def test_one_softmax_runs_over_a_rows_passages_and_no_answer():
    spans = np.array([[[1, 2], [0, 0]], [[-1, -1], [-1, -1]]])
    targets = Targets(spans, np.float32([[0.75, 0.25], [0, 0]]), np.array([0, 1, 0]))
    gold = 0.75 * np.log(4) + 0.25 * np.log(3)
    assert_close(span_loss(START, END, targets)[0], np.log(42 + 3) - gold)
    expected = [np.log(1 + 42 + 3) - gold + np.log(1 + 3), np.log(1 + 4)]
    assert_close(span_loss(START, END, targets, no_answer=True), expected)


def table_of(examples):
    return TokenTable.of([text for x in examples for text in (x.question, x.passage)], "words-2")


def test_the_hard_negatives_share_rare_words_and_lack_the_answer():
    passages = [f"The town number {n} is old." for n in range(12)]
    passages += ["The ferry was sold.", "The ferry left in 1892.", "Ferries and storms, in 1892."]
    examples = [Example("", "When did the ferry leave town?", x, "A", ("1892",)) for x in passages]
    examples.append(Example("", "Which ferry?", "The ferry left town.", "B", ("ferry",)))
    found = Negatives(table_of(examples)).candidates(examples, 50)[13]
    assert found[0].text == "The ferry was sold."
    assert len(found) == len({x.text for x in found} & set(passages[:13])) == 8


def test_a_passage_without_its_answers_sentence_is_a_negative():
    passages = ["It rained. It left in 1892 at noon. It sank.", "It left in 1892. In 1892 it sank."]
    examples = [
        Example("", "When?", x, "", ("1892",), (n := x.index("1"), n + 4)) for x in passages
    ]
    table = table_of(examples)
    withheld, none = Negatives(table, near_misses=True).candidates(examples, 50)
    assert ({x.text for x in withheld}, none) == ({"It rained. It sank."}, [])
    assert [table.forms[x] for x in withheld[0].forms] == "It rained . It sank .".split()


def test_a_negative_is_cut_to_the_rows_length_round_the_questions_rarest_word():
    texts = ["the ferry ?", "at noon today", "the old " * 40 + "ferry " + "the old " * 40]
    table = TokenTable.of(texts, "words-2")
    question, passage, other = (table[text].forms for text in texts)
    batches = [[Pair(passage, question, ((1, 1),), others=(other,))]] * 200
    sampled = [row.others for (row,) in Negatives(table).sampled(batches, 0.5, 0, 0)]
    assert 80 < sum(map(len, sampled)) < 120
    assert all(len(x) == 3 and question[1] in x for x in itertools.chain(*sampled))


def test_varied_text_keeps_the_answer():
    texts = ["Which Ferry's Captain?", 'It left. Then "North Star" sailed. ' + "It rained. " * 9]
    table = TokenTable.of(texts, "words-2")
    variation = Variation(table.forms)
    question, passage = (table[text].forms for text in texts)
    batches = [[Pair(passage, question, ((5, 6),), others=(passage,))] * 600]
    (rows,) = variation.varied(batches, 0.9, 0, 0)

    def spelled(forms):
        return " ".join(variation.forms[form] for form in forms)

    answers = {spelled(row.passage[slice(*np.add(row.spans[0], (0, 1)))]) for row in rows}
    assert answers == {"North Star", "north star"}
    questions, passages = ({spelled(getattr(x, n)) for x in rows} for n in ("question", "passage"))
    assert {"Which Ferry 's Captain ?", "which ferry 's captain"} < questions
    assert any("aptain" not in x for x in questions)
    for change in ("\u201d North", "left Then"):
        assert any(change in x for x in passages)
    assert min(len(row.passage) for row in rows) < 8
    assert all(len(row.others[0]) <= len(row.passage) + 3 for row in rows)


def test_a_few_words_without_any_of_the_questions_hold_no_answer():
    table = TokenTable.of(texts := ["Who sails?", "So it is that Ada at last sailed."], "words-2")
    question, passage = (table[text].forms for text in texts)
    variation = Variation(table.forms, no_answer=True)
    (rows,) = variation.varied([[Pair(passage, question, ((4, 4),))] * 400], 0.9, 0, 0)
    has_verb = ["sailed" in [variation.forms[x] for x in row.passage] for row in rows]
    assert [bool(row.spans) for row in rows] == has_verb != [True] * 400


def test_a_decoy_echoes_the_question_and_the_target_stays_true():
    texts = [
        ("When did Ada leave Leeds?", "It rained. She went in 1840. It snowed. " + "So on. " * 9),
        ("When did Bo sell Oslo?", "It rained. She went in 1921. It snowed. " + "So on. " * 9),
    ]
    table = TokenTable.of([text for row in texts for text in row], "words-2")
    pairs = [Pair(table[p].forms, table[q].forms, ((6, 6),)) for q, p in texts]
    (rows,) = Decoys(table.forms, pairs).added([pairs[:1] * 300], 0.9, 0, 0)

    echoes = set()
    for row in rows:
        words = [table.forms[form] for form in row.passage]
        assert {words[first] for first, _ in row.spans} == {"1840"}
        assert len(words) <= len(pairs[0].passage) + 6
        if echo := re.search(r"\w+ \w+ \w+ in \d+", " ".join(words).replace("She went in", ".")):
            assert (len(row.spans) == 2) == (echo[0] == "Ada leave Leeds in 1840")
            echoes.add(echo[0])
    assert {"Ada leave Leeds in 1840", "Ada leave Oslo in 1921", "Bo leave Leeds in 1921"} < echoes
    assert not echoes & {"Ada leave Leeds in 1921", "Ada leave Oslo in 1840"}


@pytest.mark.parametrize("question", ["Who", "?", "how", "What is", "Is it?", "In what?"])
def test_decoys_take_any_question(question):
    table = TokenTable.of([question, "Graz"], "words-2")
    pairs = [Pair(table["Graz"].forms, table[question].forms, ((0, 0),))] * 40
    (rows,) = Decoys(table.forms, pairs).added([pairs], 0.9, 0, 0)
    assert {table.forms[row.passage[first]] for row in rows for first, _ in row.spans} == {"Graz"}


def test_word_dropout_makes_words_unknown_in_training_alone():
    model, inputs = tiny_model("sos", word_dropout=0.5), ragged_inputs((400,), (2,))
    masks = [inputs[text] > 0 for text in ("passage", "question")]
    whole, dropped = (
        np.array(model.embedder(inputs, *masks, training=x)[0]) for x in (False, True)
    )
    lost = ~dropped.any(axis=-1)
    assert 0.4 < lost.mean() < 0.6
    assert np.array_equal(dropped[~lost], whole[~lost])


def test_the_batches_of_a_resumed_run_are_those_of_an_unbroken_one(tmp_path):
    switches = dict(negatives=1.5, decoys=0.5, vary_text=0.5, layouts=0.3, crop_tokens=20)
    config = tiny("sos", batch_size=4, **switches)
    data = prepare_data(config, Sources(SAMPLE / "train.json", SAMPLE / "vectors.txt"), tmp_path)
    unbroken = next(itertools.islice(data.batches(0, cropping=True), 7, None))
    resumed = next(data.batches(7, cropping=True))
    assert any(row.others for row in resumed)
    np.testing.assert_equal(*([dataclasses.astuple(x) for x in b] for b in (unbroken, resumed)))


def test_calibration_recovers_the_odds_that_made_the_data():
    random = np.random.default_rng(0)
    scores, present = random.uniform(0.05, 1, 20_000), random.normal(0, 3, 20_000)
    chances = expit(0.7 * np.log(scores) + 1.5 * np.log(expit(present)) + 2)
    logits = present + np.log(scores)
    outcomes = scores, logits, random.random(20_000) < chances
    fitted = Calibration.fit(*outcomes).with_best_threshold(*outcomes)
    assert_close(fitted, [0.7, 1.5, 2, 0.5], 0.06)
    assert fitted.confidence(scores[0], logits[0]) == pytest.approx(chances[0], abs=0.02)


@pytest.fixture(scope="module")
def with_unanswerables(tmp_path_factory):
    """Each sentence of the sample is a passage. Every fourth question gets the wrong one."""
    folder = tmp_path_factory.mktemp("unanswerable")
    for name in ("train.json", "dev.json"):
        rows = []
        for number, x in enumerate(read_examples(SAMPLE / name)):
            sentences, impossible = x.passage.split(". "), number % 4 == 0
            passage = next(s for s in sentences if (x.answers[0] in s) != impossible)
            label = {"is_impossible": True} if impossible else {"answer": x.answers[0]}
            if len(sentences) == 5:
                rows.append(
                    {"title": x.passage, "question": x.question, "context": passage, **label}
                )
        (folder / name).write_text(json.dumps(rows))
    return folder


def test_a_reader_learns_to_abstain_and_fine_tuning_calibrates_again(with_unanswerables, tmp_path):
    switches = dict(no_answer=True, negatives=0.5, vary_text=0.2, word_dropout=0.02)
    config = tiny("sos", hidden_size=24, learning_rate=0.01, batch_size=16, **switches)
    train, dev = with_unanswerables / "train.json", with_unanswerables / "dev.json"
    train_sample(config, tmp_path / "run", train_file=train, validation_file=dev, max_steps=300)
    reader = Reader.load(tmp_path / "run")
    scores = evaluate_reader(reader, dev, min_confidence=0.2)
    assert min(scores["HasAns_f1"], scores["NoAns_f1"]) > 80

    question, absent = "When was the mill finished?", "The mill stands in Graz"
    assert reader.answer(question, absent).confidence < 0.1
    assert reader.answer(question, absent, min_confidence=0.5) is None
    flags = [f"--run_dir={tmp_path / 'run'}", f"--question={question}", f"--context={absent}"]
    assert succeed("predict", *flags, "--min_confidence=0.5", "--json").stdout == "[]\n"

    options = dict(init_from=tmp_path / "run", train_file=SAMPLE / "dev.json", max_steps=1)
    train_reader(fine_tuning_config(tmp_path / "run"), tmp_path / "tuned", **options)
    before, after = (SavedReader.read(tmp_path / name) for name in ("run", "tuned"))
    assert after.calibration not in (None, before.calibration)
    assert after.learned_from[:3] == before.learned_from
    added = [(source["flag"], source["name"]) for source in after.learned_from[3:]]
    assert added == [("train_file", "dev.json"), ("init_from", "reader.npz")]


def test_a_reader_that_was_not_trained_for_it_has_no_confidence(trained):
    reader = Reader.load(trained)
    assert reader.answer("Who?", "Nobody").confidence is None
    with pytest.raises(UserError, match="trained without no_answer"):
        reader.answers("Who?", "Nobody", min_confidence=0.5)
