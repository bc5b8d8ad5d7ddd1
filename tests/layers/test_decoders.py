"""Every decoder against a loop from its paper. Each loop gives a list of (start, end) logits."""

import numpy as np
import pytest

from spanreader.layers.decoders.conditioned import ConditionedPointer
from spanreader.layers.decoders.dense import DenseDecoder
from spanreader.layers.decoders.dynamic import DynamicDecoder
from spanreader.layers.decoders.flow import FlowDecoder
from spanreader.layers.decoders.loss import span_loss
from spanreader.layers.decoders.pointer import AnswerPointer
from spanreader.layers.decoders.stacked import BaselineDecoder, HorizontalDecoder, VerticalDecoder
from spanreader.models.stages import DECODERS
from tests import reference as ref
from tests.helpers import assert_close, ragged, randomize
from tests.reference import affine, array, cat, recurrent, softmax


def heads(layer, starts, ends):
    return [(affine(layer.start, starts)[:, 0], affine(layer.end, ends)[:, 0])]


def dense(layer, words, attended):
    def net(layers):
        hidden = words
        for each in layers[:-1]:
            hidden = np.maximum(affine(each, hidden), 0)
        return affine(layers[-1], hidden)[:, 0]

    return [(net(layer.start_net), net(layer.end_net))]


def baseline(layer, words, attended):
    return heads(layer, words, recurrent(layer.rnn, words)[0])


def vertical(layer, words, attended):
    starts, _ = recurrent(layer.stack.levels[0], words)
    return heads(layer, starts, recurrent(layer.stack.levels[1], starts)[0])


def horizontal(layer, words, attended):
    starts, state = recurrent(layer.stack.readers[0], words)
    return heads(layer, starts, recurrent(layer.stack.readers[1], words, state)[0])


def flow(layer, m, g):
    inputs = m
    if layer.authors_end_layer:
        mean = softmax(affine(layer.start, cat(g, m))[:, 0]) @ m
        inputs = cat(g, m, m * mean, np.tile(mean, (len(m), 1)))
    return heads(layer, cat(g, m), cat(g, recurrent(layer.rnn, inputs)[0]))


def pointer(layer, words, attended):
    state, logits = array(layer.initial_state).ravel(), []
    for _ in range(2):
        query = affine(layer.from_state, state[: layer.cell.units])
        logits.append(affine(layer.score, np.tanh(affine(layer.from_words, words) + query))[:, 0])
        state = ref.cell_step(layer.cell, softmax(logits[-1]) @ words, state)
    return [tuple(logits)]


def mlp(net, word, context):
    kernel = np.vstack([array(net.word_kernel), array(net.from_context.kernel)])
    return affine(net.score, np.tanh(cat(word, context) @ kernel + array(net.from_context.bias)))[0]


def highway_maxout(net, word, context):
    r = np.tanh(affine(net.summary, context))
    kernel = np.vstack([array(net.word_kernel), array(net.from_summary.kernel)])
    m1 = (cat(word, r) @ kernel + array(net.from_summary.bias)).reshape(net.pool, -1).max(axis=0)
    m2 = ((m1 @ array(net.second_kernel)).reshape(net.pool, -1) + array(net.second_bias)).max(
        axis=0
    )
    return affine(net.last, cat(m1, m2)).max()


def dynamic(layer, words, attended):
    score = highway_maxout if layer.stops_early else mlp
    state, estimate, rounds = ref.zero_state(layer.cell), (0, 0), []
    while len(rounds) < layer.iterations:
        ends = cat(words[estimate[0]], words[estimate[1]])
        state = ref.cell_step(layer.cell, ends, state)
        context = cat(state[: layer.units], ends)
        starts = [score(layer.scorers[0], word, context) for word in words]
        if layer.end_sees_start:
            context = cat(state[: layer.units], words[np.argmax(starts)], words[estimate[1]])
        rounds.append([starts, [score(layer.scorers[1], word, context) for word in words]])
        before, estimate = estimate, tuple(np.argmax(rounds[-1], axis=1))
        if layer.stops_early and len(rounds) > 1 and estimate == before:
            break
    return rounds


def conditioned(layer, words, question):
    """The test's second sequence serves as the question."""
    q = ref.pool(layer.pooling, question)
    start = words @ affine(layer.start, 0.3 * q)
    return [(start, words @ affine(layer.end, 0.3 * cat(q, softmax(start) @ words)))]


CASES = {
    "conditioned": (ConditionedPointer, conditioned),
    "dense": (lambda: DenseDecoder(5), dense),
    "dense, two layers": (lambda: DenseDecoder(5, 2), dense),
    "baseline": (lambda: BaselineDecoder(5), baseline),
    "vertical": (lambda: VerticalDecoder(5), vertical),
    "horizontal": (lambda: HorizontalDecoder(5), horizontal),
    "pointer": (lambda: AnswerPointer(5), pointer),
    "pointer, GRU": (lambda: AnswerPointer(5, "gru"), pointer),
    "dynamic_mlp": (lambda: DynamicDecoder(5, pool=None), dynamic),
    "dynamic_maxout": (lambda: DynamicDecoder(5, pool=3), dynamic),
    "dynamic, alternating": (lambda: DynamicDecoder(5, pool=3, end_sees_start=True), dynamic),
    "bidaf": (lambda: FlowDecoder(5), flow),
    "bidaf, authors' end": (lambda: FlowDecoder(5, authors_end_layer=True), flow),
}


def test_every_decoder_has_a_case():
    assert DECODERS.keys() <= CASES.keys()


@pytest.mark.parametrize("case", CASES)
def test_decoder_and_its_loss_match_their_equations(path, case):
    make, loop = CASES[case]
    lengths = (9, 1, 4, 8, 7, 9, 9, 6)
    (words, mask), (attended, _) = ragged(lengths, 6), ragged(lengths, 4, seed=1)
    spans = np.array([[[length // 3, length - 1]] for length in lengths])
    made = make()
    layer = type(made).from_config(made.get_config())
    question = [attended, mask] if layer.reads_question else []
    layer(words, attended, mask, *question)
    randomize(layer)
    logits = layer(words, attended, mask, *question)
    losses = layer.loss(logits, spans)

    counts = set()
    for row, length in enumerate(lengths):
        rounds = loop(layer, words[row, :length], attended[row, :length])
        counts.add(len(rounds))
        for name, expected in zip(("start_logits", "end_logits"), rounds[-1], strict=True):
            assert_close(logits[name][row, :length], expected)
            assert np.all(logits[name][row, length:] < -1e8)
        first, last = spans[row, 0]
        expected = sum(-np.log(softmax(s)[first] * softmax(e)[last]) for s, e in rounds)
        assert_close(losses[row], expected)
    if case == "dynamic_maxout":
        assert len(counts) > 1, "the rows should stop at different iterations"


START = np.log([[1, 2, 4, 1e-30]]).astype("float32")  # the last word is padding
END = np.log([[3, 1, 2, 1e-30]]).astype("float32")


def test_joint_softmax_runs_over_the_valid_spans_alone():
    # Spans of at most two words weigh 3, 1, 2, 4 and 8; the gold one is (1, 2).
    assert_close(span_loss(START, END, np.array([[[1, 2]]]), 2), [-np.log(4 / 18)])


def test_a_spread_target_averages_over_its_spans():
    spans = np.array([[[0, 0], [2, 2], [-1, -1]]])
    assert_close(span_loss(START, END, spans), [-(np.log(3 / 42) + np.log(8 / 42)) / 2])
