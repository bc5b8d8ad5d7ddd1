"""The parts that only the fast reader has switched on, against loops and hand-worked numbers."""

import numpy as np

from spanreader.layers.embedding.alignment import Alignment
from spanreader.layers.embedding.word_features import WordFeatures
from spanreader.layers.features import join
from spanreader.layers.self_attention import SelfAttention
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.tokens import TokenTable
from spanreader.preprocessing.vectors.vocabulary import Vocabulary
from tests import reference as ref
from tests.helpers import assert_close, ragged, ragged_inputs, randomize, tiny_model


def test_word_features_by_hand():
    texts = [("Mills mills milled 1892 7th", "Which mills"), ("a b c d e f g", "Which mills, 1892")]
    table = TokenTable.of([text for pair in texts for text in pair], "words-1")
    pairs = [Pair(table[passage].forms, table[question].forms) for passage, question in texts]
    inputs = Padder(table.forms, Vocabulary([]), ["traits"]).inputs(pairs)
    passage, question = inputs["passage_traits"], inputs["question_traits"]
    assert np.array(WordFeatures()(passage, question))[0, :5].tolist() == [
        [0, 1, 1, 1, 0, 0, 0.5, 0.5],
        [1, 1, 1, 0, 0, 0, 0.5, 0.5],
        [0, 0, 1, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 1, 1, 1, 0],
        [0, 0, 0, 0, 1, 0, 1, 0],
    ]
    assert np.array(WordFeatures()(question, passage))[0, :2].tolist() == [
        [0, 0, 0, 1, 0, 0, 1, 0],
        [1, 1, 1, 0, 0, 0, 1, 1],
    ]


def test_alignment_runs_both_ways(path):
    passage_lengths, question_lengths = (7, 1, 4), (2, 5, 1)
    passage, passage_mask = ragged(passage_lengths, 6)
    question, question_mask = ragged(question_lengths, 6, seed=1)
    layer = Alignment(5)
    aligned = [join([x]) for x in layer(passage, question, passage_mask, question_mask)]
    for row, (words, asked) in enumerate(zip(passage_lengths, question_lengths, strict=True)):
        p, q = passage[row, :words], question[row, :asked]
        assert_close(aligned[0][row, :words], ref.attend(layer.affinity, p, q, q)[0])
        assert_close(aligned[1][row, :asked], ref.attend(layer.affinity, q, p, p)[0])


def self_attended(layer, m, attended):
    summaries = []
    for i in range(len(m)):
        others = np.delete(m, i, axis=0) if len(m) > 1 else m
        summaries.append(ref.attend(layer.affinity, m[i : i + 1], others, others)[0][0])
    mixed = np.maximum(ref.affine(layer.mixing, ref.cat(m, np.array(summaries))), 0)
    return ref.cat(m, ref.recurrent(layer.rnn, attended + mixed)[0])


def test_self_attention_leaves_the_word_itself_out(path):
    lengths = (7, 1, 4)
    (modeled, mask), (attended, _) = ragged(lengths, 6), ragged(lengths, 4, seed=1)
    layer = SelfAttention(5)
    layer(modeled, attended, mask)
    randomize(layer)
    outputs = join(layer(modeled, attended, mask))
    for row, length in enumerate(lengths):
        expected = self_attended(layer, modeled[row, :length], attended[row, :length])
        assert_close(outputs[row, :length], expected)


def word_features(own, other):
    rows = []
    for word in own:
        exact, lower, stem = (word[kind] in other[:, kind] for kind in range(3))
        rarity = 1 / np.sum(own[:, 1] == word[1])
        rows.append([exact, lower, stem, *word[3:], rarity, rarity * lower])
    return np.array(rows, float)


def test_the_whole_fast_reader_is_its_page(path):
    model, inputs = tiny_model("fast_reader"), ragged_inputs()
    randomize(model, 0.3)
    e_p, e_q = (
        ref.array(model.vectors)[inputs[x][0, :n]] for x, n in [("passage", 9), ("question", 3)]
    )
    traits = inputs["passage_traits"][0], inputs["question_traits"][0, :3]
    f_p, f_q = word_features(*traits), word_features(*traits[::-1])
    likeness, (for_question, for_passage) = model.alignment.affinity, model.encoder.readers
    h, _ = ref.recurrent(for_passage, ref.cat(e_p, f_p, ref.attend(likeness, e_p, e_q, e_q)[0]))
    u, _ = ref.recurrent(for_question, ref.cat(e_q, f_q, ref.attend(likeness, e_q, e_p, e_p)[0]))

    a, weights = ref.attend(model.attention.affinity, ref.cat(h, e_p), ref.cat(u, e_q), u)
    pooled = np.tile(ref.pool(model.attention.pooling, u), (9, 1))
    g = np.maximum(ref.affine(model.mixing, ref.cat(h, h * a, a, pooled)), 0)
    m, _ = ref.recurrent(model.modeling.levels[0], ref.cat(g, f_p))
    o, decoder = self_attended(model.self_attention, m, g), model.decoder

    q = ref.pool(decoder.pooling, u)
    start = o @ ref.affine(decoder.start, 0.3 * q)
    end = o @ ref.affine(decoder.end, 0.3 * ref.cat(q, ref.softmax(start) @ o))
    outputs = model(inputs)
    assert_close([outputs["start_logits"][0], outputs["end_logits"][0]], [start, end])
    assert_close(outputs["attention"][0, :, :3], weights)
