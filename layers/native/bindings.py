"""The native ops as differentiable TensorFlow functions. `ops.cc` has their signatures."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from spanreader.layers.contracts import Tensor
from spanreader.layers.native.build import load_library

_OPERANDS = ("float32", "bfloat16", "int16")  # The order is that of `folding.h`.


class Question(NamedTuple):
    """What a Match-LSTM attends to; see `match.h`."""

    passage_queries: Tensor  # (batch, time, size)
    state_kernel: Tensor  # (units, size)
    keys: Tensor  # (batch, words, size)
    values: Tensor  # (batch, words, gates)
    scorer: Tensor  # (size,)
    lengths: Tensor  # (batch,)


@dataclass(frozen=True)
class Kernels:
    ops: Any
    operands: str  # Products round their operands to this type.

    @property
    def sixteen_bit(self) -> bool:
        return self.operands != "float32"

    def product(self, left: Tensor, right: Tensor, addend: Tensor | None = None) -> Tensor:
        """`addend + left @ right`, where `right` is one matrix or one for each row of the batch."""
        left, right = tf.convert_to_tensor(left), tf.convert_to_tensor(right)
        result = _product(right.shape.rank == 3, left, right, self.sixteen_bit, addend=addend)
        return tf.ensure_shape(result, [*left.shape[:-1], right.shape[-1]])

    def recur(
        self,
        cell: Any,
        projected: Tensor,
        lengths: Tensor,
        initial: Tensor,
        reverse: bool,
        question: Question | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Runs a Keras cell over `inputs @ cell.kernel`.

        Returns its outputs, its last state (an LSTM's is `[h; c]`) and the attention weights.
        """
        bias = tf.convert_to_tensor(cell.bias)
        gru = bias.shape.rank == 2  # Only a GRU has a second bias, for the recurrent product.
        if not gru:
            bias = tf.stack([bias, tf.zeros(bias.shape)])
        recurrent = tf.convert_to_tensor(cell.recurrent_kernel)
        if question is None:
            question = _no_question(projected, lengths)
        else:
            recurrent = tf.concat([recurrent, tf.convert_to_tensor(question.state_kernel)], axis=1)
        outputs, final, weights, *_ = self.ops.spanreader_recurrence(
            gru=gru,
            sequence=projected,
            lengths=lengths,
            reverse=reverse,
            keys=question.keys,
            values=question.values,
            scorer=tf.convert_to_tensor(question.scorer),
            question_lengths=question.lengths,
            recurrent=recurrent,
            sixteen_bit=self.sixteen_bit,
            bias=bias,
            passage_queries=question.passage_queries,
            initial=initial,
        )
        return (
            tf.ensure_shape(outputs, [*projected.shape[:2], cell.units]),
            tf.ensure_shape(final, initial.shape),
            tf.ensure_shape(weights, [*projected.shape[:2], question.keys.shape[1]]),
        )

    def maxout(self, inputs: Tensor, kernel: Tensor, scores: Tensor, offsets: Tensor) -> Tensor:
        """`max(scores + offsets)` over the pool, where `scores` is `inputs @ kernel`."""
        kernel = tf.convert_to_tensor(kernel)
        pool, units = tf.shape(offsets)[1], tf.shape(offsets)[2]
        rows = tf.reshape(tf.linalg.matrix_transpose(kernel), [-1, pool, units, inputs.shape[-1]])
        pooled = tf.reshape(scores, [tf.shape(scores)[0], tf.shape(scores)[1], pool, units])
        values, _ = self.ops.spanreader_maxout(
            tf.stop_gradient(pooled), offsets, inputs, rows, self.sixteen_bit
        )
        return tf.ensure_shape(values, [*inputs.shape[:2], offsets.shape[2]])

    def dropout(self, values: Tensor, rate: float, seed: Tensor) -> Tensor:
        kept = self.ops.spanreader_dropout(tf.reshape(values, [-1]), tf.cast(seed, "int64"), rate)
        return tf.ensure_shape(tf.reshape(kept, tf.shape(values)), values.shape)


def load_kernels(sixteen_bit: bool) -> Kernels | None:
    if tf.config.get_visible_devices("GPU") or _library() is None:
        return None
    with tf.init_scope():
        return Kernels(
            _library(), _OPERANDS[_library().spanreader_fast_operands() if sixteen_bit else 0]
        )


@functools.cache
def _library() -> Any:
    return load_library()


def _no_question(projected: Tensor, lengths: Tensor) -> Question:
    projected = tf.stop_gradient(projected)
    nothing = projected[:, :0]
    return Question(
        passage_queries=projected[:, :, :0],
        state_kernel=None,
        keys=nothing[:, :, :0],
        values=nothing,
        scorer=tf.zeros([0]),
        lengths=0 * lengths,
    )


def _product(
    batched: Tensor,
    left: Tensor,
    right: Tensor,
    sixteen_bit: Tensor,
    *,
    addend: Tensor | None = None,
    transpose_left: bool = False,
    transpose_right: bool = False,
) -> Tensor:
    addend = tf.zeros([0, 0]) if addend is None else addend
    return _library().spanreader_product(
        batched, left, right, addend, transpose_left, transpose_right, sixteen_bit
    )


def _shaped_like_inputs(op: tf.Operation, gradients: list[Tensor | None]) -> list[Tensor | None]:
    for gradient, tensor in zip(gradients, op.inputs, strict=True):
        if gradient is not None:
            gradient.set_shape(tensor.shape)
    return gradients


@tf.RegisterGradient("SpanreaderProduct")
def _product_gradient(op: tf.Operation, gradient: Tensor) -> list[Tensor | None]:
    # Only untransposed products are ever differentiated.
    batched, left, right, addend, _, _, sixteen_bit = op.inputs
    d_left = _product(batched, gradient, right, sixteen_bit, transpose_right=True)
    d_right = _product(batched, left, gradient, sixteen_bit, transpose_left=True)
    d_addend = None if addend.shape.num_elements() == 0 else gradient
    return _shaped_like_inputs(op, [None, d_left, d_right, d_addend, None, None, None])


@tf.RegisterGradient("SpanreaderRecurrence")
def _recurrence_gradient(op: tf.Operation, *given: Tensor | None) -> list[Tensor | None]:
    gru, _, *settings, sixteen_bit = op.inputs[:10]
    _, _, weights, gates, memory, previous, queries = op.outputs
    d_results = [
        tf.zeros_like(result) if gradient is None else gradient
        for result, gradient in zip(op.outputs[:3], given[:3], strict=True)
    ]
    d = _library().spanreader_recurrence_back(
        gru, gates, *settings, sixteen_bit, weights, memory, previous, queries, *d_results
    )

    def from_state(gradient: Tensor) -> Tensor:
        return _product(False, previous, gradient, sixteen_bit, transpose_left=True)

    d_recalled = d.recalled if tf.get_static_value(gru) else d.inputs
    d_recurrent = tf.concat([from_state(d_recalled), from_state(d.passage_queries)], axis=1)
    d_values = _product(True, weights, d.inputs, sixteen_bit, transpose_left=True)
    d_question = [d.question_keys, d_values, d.question_scorer, None]
    d_rest = [d_recurrent, None, d.bias, d.passage_queries, d.initial]
    return _shaped_like_inputs(op, [None, d.inputs, None, None, *d_question, *d_rest])


@tf.RegisterGradient("SpanreaderMaxout")
def _maxout_gradient(op: tf.Operation, gradient: Tensor, _: None) -> list[Tensor | None]:
    _, _, inputs, kernel, sixteen_bit = op.inputs
    d = _library().spanreader_maxout_back(inputs, kernel, op.outputs[1], gradient, sixteen_bit)
    return _shaped_like_inputs(op, [None, d.d_offsets, d.d_inputs, d.d_kernel, None])


@tf.RegisterGradient("SpanreaderDropout")
def _dropout_gradient(op: tf.Operation, gradient: Tensor) -> list[Tensor | None]:
    kept = _library().spanreader_dropout(gradient, *op.inputs[1:])
    return _shaped_like_inputs(op, [kept, None, None])
