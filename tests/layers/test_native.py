"""The native kernels against stock Keras, and their checks at the boundary."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spanreader.layers import native
from spanreader.layers.attention.match_lstm import MatchLSTM
from spanreader.layers.decoders.dynamic import DynamicDecoder
from spanreader.layers.maxout import maxout
from spanreader.layers.recurrent import Recurrent
from tests.helpers import assert_close, native_kernels, randomize

SIZES = st.sampled_from([1, 2, 3, 5, 8, 13, 16, 17, 31, 49, 70])
LENGTHS = st.lists(st.integers(0, 5), min_size=1, max_size=11)
CELLS = st.sampled_from(["lstm", "gru"])
SCALES = st.sampled_from([1.0, 40.0])  # the larger saturates every gate


@pytest.fixture(autouse=True)
def kernels():
    return native_kernels()


def normal(*shape, scale=1.0):
    return tf.constant(np.random.default_rng(shape).normal(0, scale, shape), tf.float32)


def assert_paths_agree(function, inputs, layer=None):
    if layer is not None:
        function()
        randomize(layer, 0.3)
    sources = [*inputs, *(layer.trainable_weights if layer else [])]
    results = []
    for use_native in (True, False):
        with native.choose(native=use_native), tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = tf.nest.flatten(function())
            loss = sum(tf.reduce_sum(output * normal(*output.shape)) for output in outputs)
        results.append(outputs + tape.gradient(loss, sources, unconnected_gradients="zero"))
    for ours, stock in zip(*results, strict=True):
        size = max(1.0, np.abs(stock).max(initial=0))
        assert_close(ours / size, stock / size, 1e-4)


@settings(max_examples=30)
@given(CELLS, SIZES, SIZES, LENGTHS, SCALES)
@example("lstm", 1, 1, [5], 1.0)  # one full row
def test_recurrence(cell, units, width, lengths, scale):
    layer, mask = Recurrent(units, cell), tf.sequence_mask(lengths, 5)
    words = normal(len(lengths), 5, width, scale=scale)
    initial = normal(len(lengths), 2, layer.state_size)
    assert_paths_agree(lambda: layer(words, mask, initial_state=initial), [words, initial], layer)


@settings(max_examples=15)
@given(CELLS, SIZES, SIZES, LENGTHS, st.sampled_from([1.0, 8.0]))
def test_match_recurrence(cell, units, width, lengths, scale):
    layer, batch = MatchLSTM(units, cell, "concat"), len(lengths)
    passage, question = normal(batch, 5, width, scale=scale), normal(batch, 3, width)
    masks = tf.sequence_mask(lengths, 5), tf.sequence_mask(np.arange(batch) % 3 + 1, 3)
    assert_paths_agree(lambda: layer(passage, question, *masks), [passage, question], layer)


@settings(max_examples=25)
@given(
    st.integers(1, 3), st.sampled_from([1, 7, 150]), SIZES, SIZES, st.integers(1, 4), st.booleans()
)
def test_maxout(batch, words, width, units, pool, kernel_for_each_row):
    inputs, offsets = normal(batch, words, width), normal(batch, pool, units, scale=0.9)
    kernel = normal(*[batch][:kernel_for_each_row], width, pool * units, scale=0.7)
    assert_paths_agree(lambda: maxout(inputs, kernel, offsets), [inputs, kernel, offsets])


@pytest.mark.parametrize(
    ("lengths", "still_running"), [([1, 1], {0}), ([9, 1, 4, 8, 7, 9, 9, 6], {0, 1})]
)
def test_dynamic_decoder_skips_rows_that_have_settled(lengths, still_running, monkeypatch):
    layer, mask = DynamicDecoder(5, pool=3), tf.sequence_mask(lengths, 9)
    words, spans = normal(len(lengths), 9, 6), np.zeros((len(lengths), 1, 2), "int32")
    assert_paths_agree(lambda: layer.loss(layer(words, words, mask), spans), [words], layer)

    scored, score = [], layer._logits
    monkeypatch.setattr(layer, "_logits", lambda x: scored.append(len(x[0])) or score(x))
    ran = layer(words, words, mask)["iteration_ran"].numpy()
    assert set(ran[:, 2]) == still_running
    assert scored == ran.sum(axis=0).tolist()


def rounded(tensor):
    return ((np.array(tensor).view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)


@settings(max_examples=40)
@given(*[st.one_of(SIZES, st.sampled_from([0, 259, 530]))] * 3, st.booleans())
def test_product_and_its_gradients(rows, depth, columns, sixteen_bit):
    left, right = normal(2, rows, depth, scale=0.3), normal(2, depth, columns, scale=0.2)
    addend, upstream = normal(2, rows, columns), normal(2, rows, columns, scale=0.1)
    with native.choose(sixteen_bit=sixteen_bit), tf.GradientTape() as tape:
        kernels = native.kernels()
        tape.watch([left, right])
        product = kernels.product(left, right, addend)
    d_left, d_right = tape.gradient(product, [left, right], upstream)
    a, b, d = map(rounded if kernels.operands == "bfloat16" else np.array, (left, right, upstream))
    tolerance = 3e-3 if kernels.operands == "int16" else 1e-4
    assert_close(product, addend + a @ b, tolerance)
    assert_close(d_left, d @ b.swapaxes(1, 2), tolerance)
    assert_close(d_right, a.swapaxes(1, 2) @ d, tolerance)

    with tf.GradientTape() as tape:
        tape.watch([left, shared := right[0]])
        product = kernels.product(left, shared, addend)
    d_left, d_shared = tape.gradient(product, [left, shared], upstream)
    assert_close(product, addend + a @ b[0], tolerance)
    assert_close(d_left, d @ b[0].T, tolerance)
    assert_close(d_shared, (a.swapaxes(1, 2) @ d).sum(axis=0), tolerance)


@pytest.mark.parametrize("depth", [1, 7, 512, 3001])
def test_16_bit_products_are_as_exact_for_any_sizes_of_rows_and_columns(depth):
    """Parallel vectors give the largest sums, and one-hot ones the largest elements."""
    vectors = np.stack([np.ones(depth), np.eye(1, depth)[0], np.zeros(depth), *normal(2, depth)])
    left = np.concatenate([vectors * size for size in (1e-12, -1e-3, 1, 1e12)], dtype="float32")
    with native.choose(sixteen_bit=True):
        product = native.kernels().product(left, left.T).numpy()
    exact, lengths = left.astype(float) @ left.T, np.linalg.norm(left.astype(float), axis=1)
    assert (abs(product - exact) <= 0.01 * np.outer(lengths, lengths)).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_16_bit_products_do_not_hide_a_value_that_is_not_finite(value):
    left = np.array([[1, value, 1], [1, 2, 3]], "float32")
    with native.choose(sixteen_bit=True):
        product = native.kernels().product(left, left.T).numpy()
    assert np.isfinite(product).tolist() == [[False, False], [False, True]]


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_16_bit_recurrence_follows_float32(cell):
    layer, words = Recurrent(37, cell), normal(5, 9, 21)
    mask, results = tf.sequence_mask([9, 1, 4, 8, 9]), []
    for sixteen_bit in (False, True):
        with native.choose(sixteen_bit=sixteen_bit), tf.GradientTape() as tape:
            tape.watch(words)
            outputs, _ = layer(words, mask)
        results.append([outputs, *tape.gradient(outputs, [words, *layer.trainable_weights])])
    for exact, rough in zip(*results, strict=True):
        assert np.linalg.norm(rough - exact) < 0.01 * np.linalg.norm(exact)


@pytest.mark.parametrize(("sixteen_bit", "kept"), [(False, [1, 1, 1, 0]), (True, [1, 1, 0, 0])])
def test_only_a_16_bit_maxout_skips_words_with_next_to_no_gradient(kernels, sixteen_bit, kept):
    d_values = np.ones((1, 4, 6), "float32") * np.float32([[1], [1e-3], [1e-4], [0]])
    arguments = normal(1, 4, 3), normal(1, 2, 6, 3), np.zeros((1, 4, 6), "int32"), d_values
    d_inputs = kernels.ops.spanreader_maxout_back(*arguments, sixteen_bit).d_inputs[0].numpy()
    assert d_inputs.any(axis=1).tolist() == kept


def test_dropout_gradient_has_the_same_mask(kernels):
    values = normal(7, 33)
    with tf.GradientTape() as tape:
        tape.watch(values)
        kept = kernels.dropout(values, 0.5, [1, 2])
    assert_close(tape.gradient(kept, values) * values, kept)


def test_a_value_that_is_not_a_number_comes_through():
    outputs, _ = Recurrent(3)(tf.fill((1, 2, 3), np.nan), tf.ones((1, 2), bool))
    assert np.isnan(outputs).all()


def zeros(**shapes):
    return {name: tf.zeros(shape) for name, shape in shapes.items()}


SWEEP = dict(
    zeros(sequence=(2, 3, 8), keys=(2, 4, 5), values=(2, 4, 8), scorer=(5,), recurrent=(2, 13)),
    gru=False,
    lengths=[3, 1],
    question_lengths=[4, 1],
    reverse=False,
    sixteen_bit=False,
)
CALLS = {
    "recurrence": SWEEP | zeros(bias=(2, 8), passage_queries=(2, 3, 5), initial=(2, 4)),
    "recurrence_back": SWEEP
    | zeros(weights=(2, 3, 4), memory=(2, 3, 2), previous=(2, 3, 2), queries=(2, 3, 5))
    | zeros(d_outputs=(2, 3, 2), d_final=(2, 4), d_weights=(2, 3, 4)),
    "product": zeros(left=(2, 3, 4), right=(2, 4, 5), addend=(2, 3, 5))
    | dict(batched=True, transpose_left=False, transpose_right=False, sixteen_bit=False),
    "maxout_back": zeros(inputs=(2, 3, 4), kernel=(2, 5, 6, 4), d_values=(2, 3, 6))
    | dict(winners=np.full((2, 3, 6), 4, "int32"), sixteen_bit=False),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_wrong_shape_or_count_is_an_error(kernels, name):
    op, good = getattr(kernels.ops, f"spanreader_{name}"), CALLS[name]
    op(**good)
    for argument, value in good.items():
        value = np.array(value)
        wrong = [value[None]]
        if value.ndim:
            wrong += [np.concatenate([value, value], axis=axis) for axis in (0, -1)]
        if value.dtype.kind == "i":
            wrong += [value + 1, -value]
        for bad in wrong:
            with pytest.raises(tf.errors.InvalidArgumentError):
                op(**good | {argument: bad.astype("int32") if bad.dtype.kind == "i" else bad})


def test_other_bad_arguments_are_errors(kernels):
    unused = zeros(inputs=(), kernel=()) | dict(sixteen_bit=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"offsets has shape \[2, 4, 6\]"):
        kernels.ops.spanreader_maxout(**zeros(scores=(2, 3, 4, 5), offsets=(2, 4, 6)), **unused)
    with pytest.raises(tf.errors.InvalidArgumentError, match="at least one piece"):
        kernels.ops.spanreader_maxout(**zeros(scores=(2, 3, 0, 5), offsets=(2, 0, 5)), **unused)
    with pytest.raises(tf.errors.InvalidArgumentError, match="left must have at least two axes"):
        kernels.product(tf.zeros(3), tf.zeros((3, 2)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="differ in depth"):
        kernels.product(tf.zeros((2, 2, 4)), tf.zeros((3, 2)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="rate"):
        kernels.dropout(tf.zeros(3), 1.0, [1, 2])
