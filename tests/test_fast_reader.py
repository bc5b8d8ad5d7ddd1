"""The parts that only the fast reader has switched on, against loops and hand-worked numbers."""

import numpy as np

from spanreader.layers.embedding.alignment import Alignment
from spanreader.layers.embedding.word_features import WordFeatures
from spanreader.layers.features import join
from spanreader.layers.self_attention import SelfAttention
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.tokens import TokenTable
from spanreader.preprocessing.vocabulary import Vocabulary
from tests import reference as ref
from tests.helpers import assert_close, ragged, randomize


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


def test_self_attention_leaves_the_word_itself_out(path):
    lengths = (7, 1, 4)
    (modeled, mask), (attended, _) = ragged(lengths, 6), ragged(lengths, 4, seed=1)
    layer = SelfAttention(5)
    layer(modeled, attended, mask)
    randomize(layer)
    outputs = join(layer(modeled, attended, mask))
    for row, length in enumerate(lengths):
        m, summaries = modeled[row, :length], []
        for i in range(length):
            others = np.delete(m, i, axis=0) if length > 1 else m
            summaries.append(ref.attend(layer.affinity, m[i : i + 1], others, others)[0][0])
        mixed = np.maximum(ref.affine(layer.mixing, ref.cat(m, np.array(summaries))), 0)
        reread, _ = ref.recurrent(layer.rnn, attended[row, :length] + mixed)
        assert_close(outputs[row, :length], ref.cat(m, reread))
