"""Lets a model be traced for ONNX, with each recurrence as one op in place of Keras's slow loop.

That op never runs. It has the operands and results of ONNX's LSTM or GRU, and export renames it.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
from keras import ops

from spanreader.layers import native
from spanreader.layers.contracts import Tensor
from spanreader.layers.masking import lengths

OP = "PyFunc"

_tracing = contextvars.ContextVar("tracing", default=False)
# Keras orders the gates as input, forget, cell, output, and ONNX as input, output, forget, cell.
_LSTM_GATES = (0, 3, 1, 2)


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    token = _tracing.set(True)
    try:
        with native.choose(native=False):
            yield
    finally:
        _tracing.reset(token)


def is_tracing() -> bool:
    return _tracing.get()


def recur(
    rnns: Sequence[keras.layers.RNN], inputs: Tensor, word_mask: Tensor, initial_state: Tensor
) -> tuple[list[Tensor], Tensor]:
    """Each direction's outputs, and the last state. States are laid out as in `Recurrent`."""
    import tensorflow as tf

    units = rnns[0].units
    weights = [ops.stack(each) for each in zip(*map(_onnx_weights, rnns), strict=True)]
    states = ops.split(ops.swapaxes(initial_state, 0, 1), initial_state.shape[-1] // units, -1)
    operands = [ops.swapaxes(inputs, 0, 1), *weights, lengths(word_mask), *states]
    outputs, *states = tf.numpy_function(print, operands, [tf.float32] * (1 + len(states)))
    outputs = tf.ensure_shape(outputs, [None, len(rnns), None, units])  # Words come first.
    states = [tf.ensure_shape(state, [len(rnns), None, units]) for state in states]
    by_direction = ops.unstack(ops.transpose(outputs, (1, 2, 0, 3)))
    return by_direction, ops.swapaxes(ops.concatenate(states, axis=-1), 0, 1)


def scan(step: Callable[[Any, Tensor], Any], start: Any, by_time: Tensor, reverse: bool) -> Any:
    """What `step` returns at each time. Keras's own scan has a loop that cannot be converted."""
    if not is_tracing():
        return ops.scan(lambda *both: (step(*both),) * 2, start, by_time, reverse=reverse)[1]
    import tensorflow as tf

    order = slice(None, None, -1 if reverse else 1)  # The converter gets a downward loop wrong.
    return [each[order] for each in tf.scan(step, by_time[order], start)]


def argmax(scores: Tensor) -> Tensor:
    """Over the last axis. Keras's own looks at sign bits, which ONNX cannot."""
    return ops.cast(ops.top_k(scores, 1)[1][..., 0], "int32")


def _onnx_weights(rnn: keras.layers.RNN) -> list[Tensor]:
    kernel, recurrent, bias = map(ops.convert_to_tensor, rnn.cell.weights)
    if isinstance(rnn, keras.layers.LSTM):
        kernel, recurrent, bias = (
            ops.concatenate([ops.split(x, 4, axis=-1)[gate] for gate in _LSTM_GATES], axis=-1)
            for x in (kernel, recurrent, bias)
        )
        bias = ops.stack([bias, ops.zeros_like(bias)])  # ONNX's LSTM has a second, recurrent bias.
    return [ops.transpose(kernel), ops.transpose(recurrent), ops.reshape(bias, (-1,))]
