"""Recurrences, stacks and embedding layers against NumPy loops, on ragged batches."""

import keras
import numpy as np
import pytest

from spanreader.layers.dropout import Dropout
from spanreader.layers.embedding.characters import CharacterCNN, CharacterLSTM
from spanreader.layers.embedding.highway import Highway
from spanreader.layers.embedding.relevancy import RelevancyFilter
from spanreader.layers.recurrent import Recurrent
from spanreader.layers.sentinel import Sentinel
from spanreader.layers.stacking import HorizontalStack, VerticalStack
from tests import reference as ref
from tests.helpers import assert_close, ragged, ragged_inputs, randomize, tiny_model

LENGTHS, OTHER_LENGTHS = (6, 1, 4), (2, 5, 3)


def run(layer, *inputs, **options):
    layer(*inputs, **options)
    randomize(layer)
    return layer(*inputs, **options)


@pytest.mark.parametrize("directions", ["one", "concat", "sum"])
@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_recurrent(path, cell, directions):
    words, mask = ragged(LENGTHS, 4)
    layer = Recurrent(5, cell, directions)
    initial = np.random.default_rng(2).normal(size=(3, len(layer.rnns), layer.state_size))
    outputs, states = run(layer, words, mask, initial_state=initial.astype("float32"))
    for row, length in enumerate(LENGTHS):
        expected, expected_state = ref.recurrent(layer, words[row, :length], initial[row])
        assert_close(outputs[row, :length], expected)
        assert_close(states[row], expected_state)
        assert not np.any(outputs[row, length:])


def test_vertical_stack_feeds_outputs_upward(path):
    words, mask = ragged(LENGTHS, 4)
    layer = VerticalStack(2, 3)
    lower, upper = run(layer, words, mask)
    for row, length in enumerate(LENGTHS):
        expected, _ = ref.recurrent(layer.levels[0], words[row, :length])
        assert_close(lower[row, :length], expected)
        assert_close(upper[row, :length], ref.recurrent(layer.levels[1], expected)[0])


@pytest.mark.parametrize(("linked", "shared"), [(True, False), (False, False), (True, True)])
def test_horizontal_stack_hands_over_its_state(path, linked, shared):
    (first, first_mask), (second, second_mask) = ragged(LENGTHS, 4), ragged(OTHER_LENGTHS, 4, 1)
    layer = HorizontalStack(3, directions="sum", linked=linked, shared=shared)
    outputs = run(layer, first, second, first_mask, second_mask)
    assert len(layer.weights) == (6 if shared else 12)
    for row, (length, other) in enumerate(zip(LENGTHS, OTHER_LENGTHS, strict=True)):
        expected, state = ref.recurrent(layer.readers[0], first[row, :length])
        assert_close(outputs[0][row, :length], expected)
        initial = state if linked else None
        expected, _ = ref.recurrent(layer.readers[-1], second[row, :other], initial)
        assert_close(outputs[1][row, :other], expected)


SPELLINGS = np.array([[3, 1, 4, 1, 5, 9, 2, 6], [7, 2, 0, 0, 0, 0, 0, 0], [0] * 8], "int32")


def test_character_cnn(path):
    layer = CharacterCNN(10, 3, 4)
    outputs = run(layer, SPELLINGS)
    table = ref.array(layer.table.embeddings)
    table[0] = 0
    for spelling, output in zip(SPELLINGS, outputs, strict=True):
        windows = [table[spelling[first : first + 5]].ravel() for first in range(4)]
        responses = np.array(windows) @ ref.array(layer.kernel) + ref.array(layer.bias)
        assert_close(output, np.maximum(responses, 0).max(axis=0))


def test_character_lstm(path):
    layer = CharacterLSTM(10, 3, 4)
    outputs = run(layer, SPELLINGS)
    for spelling, output in zip(SPELLINGS[:2], outputs[:2], strict=True):
        characters = ref.array(layer.table.embeddings)[spelling[spelling > 0]]
        assert_close(output, ref.recurrent(layer.lstm, characters)[0][-1])


def test_highway(path):
    words, _ = ragged((3,), 4)
    layer = Highway()
    outputs = run(layer, words)
    gate = ref.sigmoid(ref.affine(layer.gate, words))
    transformed = np.maximum(ref.affine(layer.transform, words), 0)
    assert_close(outputs, gate * transformed + (1 - gate) * words)


def test_relevancy_filter(path):
    (passage, _), (question, mask) = ragged(LENGTHS, 4), ragged(OTHER_LENGTHS, 4, 1)
    question[1, 0] = 0  # an unknown word
    outputs = RelevancyFilter()(passage, question, mask)
    for row, length in enumerate(OTHER_LENGTHS):
        for word, output in zip(passage[row], outputs[row], strict=True):
            assert_close(output, word * max(ref.cosine(word, q) for q in question[row, :length]))


def test_sentinel_comes_first_and_keeps_the_padding_on_the_right():
    words, mask = ragged((2, 1), 4)
    layer = Sentinel()
    outputs, new_mask = run(layer, words, mask)
    assert_close(outputs[:, 0], [ref.array(layer.vector)] * 2)
    assert_close(outputs[:, 1:], words)
    assert np.array(new_mask).tolist() == [[True, True, True], [True, True, False]]


def test_batch_norm_takes_its_statistics_from_real_words_alone():
    model, inputs = tiny_model("match_lstm_stacked"), ragged_inputs()
    masks = inputs["passage"] > 0, inputs["question"] > 0
    passage, question = model.embedder(inputs, *masks, training=True)
    ids = np.concatenate([inputs["passage"][masks[0]], inputs["question"][masks[1]]])
    words = ref.array(model.vectors)[ids]
    actual = np.concatenate([np.array(passage)[masks[0]], np.array(question)[masks[1]]])
    assert_close(actual, (words - words.mean(axis=0)) / np.sqrt(words.var(axis=0) + 1e-3))


def test_dropout_drops_its_share_independently_and_keeps_the_mean(path):
    layer, ones = Dropout(0.25), np.ones((200, 503), "float32")
    first, second = (np.array(layer(ones, training=True)) for _ in range(2))
    assert_close(np.unique(first), [0, 4 / 3])
    assert np.mean(first == 0) == pytest.approx(0.25, abs=0.006)
    for other in (second, np.roll(first, 1, axis=0), np.roll(first, 1, axis=1)):
        assert np.mean((first == 0) & (other == 0)) == pytest.approx(0.25**2, abs=0.004)
    assert_close(layer(ones), ones)


def test_layers_splice_into_a_functional_model_that_saves(tmp_path):
    words, mask = keras.Input((None, 4)), keras.Input((None,), dtype="bool")
    lower, _ = Recurrent(3, "gru")(Highway()(words), mask)
    model = keras.Model([words, mask], VerticalStack(2, 3, directions="sum")(lower, mask)[-1])
    model.save(tmp_path / "spliced.keras")
    inputs = list(ragged(LENGTHS, 4))
    assert_close(keras.models.load_model(tmp_path / "spliced.keras")(inputs), model(inputs))
