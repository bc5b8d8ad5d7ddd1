"""Soft labels: from a teacher or a file, to the target that a reader learns."""

import json
import lzma

import numpy as np
import pytest

from spanreader import UserError
from spanreader.inference.search import Answer
from spanreader.layers.contracts import Targets
from spanreader.layers.decoders.loss import span_loss
from spanreader.preprocessing.batches import target_shares, target_spans
from spanreader.preprocessing.examples import Example, read_examples, with_soft_label
from spanreader.preprocessing.formats.soft_labels import (
    LabelledPassage,
    reference,
    write_soft_labels,
)
from spanreader.preprocessing.pairs import Pair, Selection, gold_tokens, training_pairs
from spanreader.preprocessing.text.tokens import TokenTable
from spanreader.training import teacher
from spanreader.training.data import Sources
from spanreader.training.labelled import labelled_data
from tests.helpers import ROOT, SAMPLE, assert_close, tiny, train_sample

PASSAGE = "It left Old Bergen at noon"
LABEL = ((8, 18, 0.45), (12, 15, 0.1), (12, 18, 0.05))


def pairs_of(examples, **selection):
    table = TokenTable.of([text for x in examples for text in (x.question, x.passage)], "words-2")
    spans = [gold_tokens(example, table) for example in examples]
    return training_pairs(examples, spans, table, Selection(50, 9, **selection))


def test_a_soft_label_shares_a_gold_target_and_is_the_whole_of_any_other():
    examples = [
        Example("gold", "From?", PASSAGE, "", ("Bergen",), (12, 18)),
        Example("unlabelled", "From?", PASSAGE),
        Example("unanswerable", "Why?", PASSAGE, unanswerable=True),
    ]
    examples = [with_soft_label(example, LABEL) for example in examples]
    gold, taught, absent = pairs_of(examples, no_answer=True, teacher_share=0.4)
    assert (gold.spans, taught.spans, absent.spans) == (((3, 3), (2, 3)), ((2, 3), (3, 3)), ())
    assert_close(gold.shares + taught.shares, [0.7, 0.3, 0.45, 0.15])
    assert_close(pairs_of(examples[1:2])[0].shares, [0.75, 0.25])
    assert_close(taught.cut(3, 6).shares, [0.6])


def test_the_loss_is_the_cross_entropy_with_the_share_of_no_answer():
    pair = Pair(np.ones(2, int), np.ones(1, int), ((0, 1),), (0.3,))
    start, end = np.log(np.float32([[[2, 1]], [[1, 3]]]))
    loss = span_loss(start, end, Targets(target_spans([pair]), target_shares([pair])), None, True)
    assert_close(loss, [-0.3 * np.log(6 / 13) - 0.7 * np.log(1 / 13)])


def test_a_teachers_odds_become_shares():
    # The spans weigh 6, 2.9 and 0.1 beside 1 for "no answer".
    answers = [Answer("", n, n + 1, x / 9, logit=np.log(x)) for n, x in enumerate([6, 2.9, 0.1])]
    assert teacher._soft_label(answers, True) == ((0, 1, 0.6), (1, 2, 0.29))
    assert teacher._soft_label(answers, False) == ((0, 1, 0.67), (1, 2, 0.32))
    assert teacher._soft_label([Answer("", 0, 1, 0.9, logit=-9.0)], True) == ()


def test_a_student_learns_from_unlabelled_questions_and_a_cached_teacher(
    trained, tmp_path, monkeypatch
):
    examples = read_examples(SAMPLE / "train.json")
    rows = [{"question": x.question, "context": x.passage} for x in examples]
    (file := tmp_path / "unlabelled.json").write_text(json.dumps(rows))
    config = tiny("sos", hidden_size=24, learning_rate=0.01, batch_size=16, seed=1)
    options = dict(train_file=file, validation_file=SAMPLE / "dev.json", cache_dir=tmp_path)
    train_sample(config, tmp_path / "run", teacher=trained, max_steps=200, **options)
    monkeypatch.setattr(teacher, "load_teacher", lambda name: pytest.fail("It should be cached."))
    history = train_sample(config, tmp_path / "run", teacher=trained, max_steps=201, **options)
    assert history[-1]["validation_f1"] > 85


def test_labels_soften_and_add_questions_but_never_on_a_held_out_passage(tmp_path):
    config, train_file = tiny("sos", no_answer=True), SAMPLE / "train.json"
    plain = labelled_data(config, Sources(train_file, None), tmp_path)
    kept, held = plain.training[0], plain.validation[0]
    rows = [
        LabelledPassage("", reference(x.passage), {reference(x.question): LABEL, "Why?": ()})
        for x in (kept, held)
    ]
    rows.append(LabelledPassage("New", PASSAGE, {"From?": LABEL}))
    write_soft_labels(file := tmp_path / "labels.jsonl.xz", rows, {})

    data = labelled_data(config, Sources(train_file, None, labels=[file]), tmp_path)
    assert data.validation == plain.validation
    assert data.training[0] == with_soft_label(kept, LABEL) != kept
    added = [(x.question, x.passage, x.answers) for x in data.training[len(plain.training) :]]
    assert added == [("Why?", kept.passage, ()), ("From?", PASSAGE, ("Old Bergen",))]
    assert [(x.question, x.passage) for x in data.near_misses] == [("Why?", held.passage)]
    repeating = config.replace(gold_repeats=3)
    repeated = labelled_data(repeating, Sources(train_file, None, labels=[file]), tmp_path)
    assert len(repeated.training) == 3 * len(plain.training) + 2
    with pytest.raises(UserError, match="labels the questions of another file"):
        read_examples(file)
    with pytest.raises(UserError, match="holds no soft labels"):
        labelled_data(config, Sources(train_file, None, labels=[train_file]), tmp_path)


@pytest.mark.parametrize(
    "spans",
    [
        [[0, 99, 0.5]],
        [[3, 3, 0.5]],
        [[0, 2, 0.7], [3, 4, 0.7]],
        [[0, 2, "NaN"]],
        [[1]],
        3,
        [[0, np.inf, 1]],
    ],
)
def test_a_bad_label_is_refused_with_its_line(spans, tmp_path):
    write_soft_labels(
        file := tmp_path / "x.jsonl", [LabelledPassage("", PASSAGE, {"?": spans})], {}
    )
    with pytest.raises(UserError, match="line 2"):
        read_examples(file)


def test_a_newer_or_cut_file_is_refused(tmp_path):
    header = b'{"format": "spanreader soft labels", "version": 2}\n'
    (file := tmp_path / "x.jsonl.xz").write_bytes(lzma.compress(header))
    with pytest.raises(UserError, match="Upgrade spanreader"):
        read_examples(file)
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(UserError, match="cannot be unpacked"):
        read_examples(file)


def test_a_file_of_format_1_opens():
    first, second = read_examples(ROOT / "tests" / "released" / "soft-labels-1.jsonl")
    assert (first.answers, first.soft_label[1]) == (("940 euros",), (12, 15, 0.06))
    assert second.unanswerable and second.is_model_labelled
