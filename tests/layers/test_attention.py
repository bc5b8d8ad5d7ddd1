"""Every attention against a loop from its paper. Each loop gives (features, weights)."""

import numpy as np
import pytest

from spanreader.layers.attention.coattention import Coattention
from spanreader.layers.attention.dot import BilinearAttention, DotAttention
from spanreader.layers.attention.flow import AttentionFlow
from spanreader.layers.attention.fused import FusedAttention
from spanreader.layers.attention.match_lstm import MatchLSTM
from spanreader.layers.attention.matching import CosineMatching, MultiPerspectiveMatching
from spanreader.layers.attention.none import NoAttention
from spanreader.layers.features import join, project
from spanreader.models.stages import ATTENTIONS
from tests import reference as ref
from tests.helpers import assert_close, ragged, randomize
from tests.reference import array, cat, cosine, softmax


def no_attention(layer, passage, question):
    final = question[-1] if layer.directions == 1 else cat(question[-1, :3], question[0, 3:])
    return [cat(word, final) for word in passage], [np.eye(len(question))[-1]] * len(passage)


def dot(layer, passage, question):
    kernel = array(layer.kernel) if layer.weights else np.eye(6)
    weights = [softmax([q @ kernel @ word for q in question]) for word in passage]
    return [cat(word, a @ question) for word, a in zip(passage, weights, strict=True)], weights


def coattention(layer, passage, question):
    """In the paper's matrices, where words are columns and the sentinel comes last."""
    document = np.vstack([passage, array(layer.sentinel.vector)]) if layer.sentinel else passage
    d, q = document.T, question.T
    affinity = d.T @ q
    a_q = np.array([softmax(column) for column in affinity.T]).T
    a_d = np.array([softmax(row) for row in affinity]).T
    c_d = np.vstack([q, d @ a_q]) @ a_d
    return np.vstack([d, c_d]).T[: len(passage)], a_d.T[: len(passage)]


def flow(layer, passage, question):
    w = array(layer.kernel).ravel()
    similarity = np.array([[w @ cat(h, u, h * u) for u in question] for h in passage])
    weights = np.array([softmax(row) for row in similarity])
    c = softmax(similarity.max(axis=1)) @ passage
    summaries = weights @ question
    return [cat(h, h * c, u, h * u) for h, u in zip(passage, summaries, strict=True)], weights


def matching(layer, passage, question):
    kernel = array(layer.kernel) if layer.weights else np.ones((layer.directions, 3, 1, 1))
    features = []
    for word in passage:
        row = []
        for direction, (full, best, mean) in enumerate(kernel):
            x = np.split(word, layer.directions)[direction]
            ys = np.split(question, layer.directions, axis=1)[direction]
            row += [cosine(w * x, w * ys[0 if direction else -1]) for w in full]
            row += [max(cosine(w * x, w * y) for y in ys) for w in best]
            row += [np.mean([cosine(w * x, w * y) for y in ys]) for w in mean]
        features.append(row)
    return features, [[cosine(word, y) for y in question] for word in passage]


def match_lstm(layer, passage, question):
    outputs, all_weights = [], []
    for step in [1] if layer.directions == "one" else [1, -1]:
        state, hiddens, weights = ref.zero_state(layer.cell), [], []
        for word in passage[::step]:
            query = ref.affine(layer.to_query, word) + state[: layer.units] @ array(
                layer.state_kernel
            )
            g = np.tanh(ref.affine(layer.to_key, question) + query)
            weights.append(softmax(g @ array(layer.scorer)))
            state = ref.cell_step(layer.cell, cat(word, weights[-1] @ question), state)
            hiddens.append(state[: layer.units])
        outputs.append(np.array(hiddens[::step]))
        all_weights.append(weights[::step])
    return ref.merge(outputs, layer.directions), np.mean(all_weights, axis=0)


def fused(layer, passage, question):
    """The test's word vectors are the cosines of the encodings."""
    texts = [cat(text, np.cos(text)) for text in (passage, question)]
    summaries, weights = ref.attend(layer.affinity, *texts, question)
    pooled = ref.pool(layer.pooling, question)
    return [cat(h, h * a, a, pooled) for h, a in zip(passage, summaries, strict=True)], weights


CASES = {
    "fused": (lambda: FusedAttention(5), fused),
    "none": (NoAttention, no_attention),
    "none, two directions": (lambda: NoAttention(2), no_attention),
    "dot": (DotAttention, dot),
    "bilinear": (BilinearAttention, dot),
    "coattention": (Coattention, coattention),
    "coattention, sentinel": (lambda: Coattention(sentinel=True), coattention),
    "bidaf": (AttentionFlow, flow),
    "cosine": (CosineMatching, matching),
    "multi_perspective": (lambda: MultiPerspectiveMatching(4), matching),
    "multi_perspective, one direction": (lambda: MultiPerspectiveMatching(4, 1), matching),
    "match_lstm": (lambda: MatchLSTM(5), match_lstm),
    "match_lstm, both ways": (lambda: MatchLSTM(5, directions="concat"), match_lstm),
    "match_lstm, GRU": (lambda: MatchLSTM(5, "gru", "sum"), match_lstm),
}


def test_every_attention_has_a_case():
    assert ATTENTIONS.keys() <= CASES.keys()


@pytest.mark.parametrize("case", CASES)
def test_attention_matches_its_equations(path, case):
    make, loop = CASES[case]
    passage_lengths, question_lengths = (7, 1, 4), (2, 5, 1)
    passage, passage_mask = ragged(passage_lengths, 6)
    question, question_mask = ragged(question_lengths, 6, seed=1)
    made = make()
    layer = type(made).from_config(made.get_config())
    vectors = [np.cos(passage), np.cos(question)] if case == "fused" else []
    layer(passage, question, passage_mask, question_mask, *vectors)
    randomize(layer)
    features, weights = layer(passage, question, passage_mask, question_mask, *vectors)
    joined = join(features)
    kernel = np.random.default_rng(3).normal(size=(joined.shape[-1], 3)).astype("float32")
    projected = project(features, kernel)

    for row, (words, asked) in enumerate(zip(passage_lengths, question_lengths, strict=True)):
        expected, expected_weights = loop(layer, passage[row, :words], question[row, :asked])
        assert_close(joined[row, :words], expected)
        assert_close(projected[row, :words], expected @ kernel.astype(float))
        assert_close(weights[row, :words, :asked], expected_weights)
        assert not np.any(weights[row, :words, asked:])
