"""An LSTM over one unpadded row, as a single TensorFlow op.

Outside a graph, Keras's LSTM steps through the words in Python. That would be most of the wait for
a first answer, which comes before the native kernels are compiled. TensorFlow's gradient of the op
is wrong, so it runs only where a caller has said that it takes none.
"""

import contextlib
import contextvars
from collections.abc import Iterator

import keras
from keras import ops

from spanreader.layers.contracts import Tensor

_allowed = contextvars.ContextVar("allowed", default=False)


@contextlib.contextmanager
def without_gradients() -> Iterator[None]:
    token = _allowed.set(keras.backend.backend() == "tensorflow")
    try:
        yield
    finally:
        _allowed.reset(token)


def applies(rnn: keras.layers.RNN, word_mask: Tensor) -> bool:
    if not _allowed.get() or not isinstance(rnn, keras.layers.LSTM):
        return False
    import tensorflow as tf

    lone = tf.executing_eagerly() and word_mask.shape[0] == 1
    return lone and rnn.compute_dtype == "float32" and bool(ops.all(word_mask))


def read(rnn: keras.layers.LSTM, inputs: Tensor, state: list[Tensor]) -> list[Tensor]:
    """Returns what `rnn.call` does: the outputs in reading order, and the two last states."""
    import tensorflow as tf

    words, no_peephole = ops.swapaxes(inputs, 0, 1), ops.zeros(rnn.units)
    steps = tf.raw_ops.BlockLSTMV2(
        seq_len_max=len(words),
        x=ops.flip(words, axis=0) if rnn.go_backwards else words,
        h_prev=state[0],
        cs_prev=state[1],
        w=ops.concatenate([rnn.cell.kernel, rnn.cell.recurrent_kernel]),
        b=rnn.cell.bias.value,
        **dict.fromkeys(("wci", "wcf", "wco"), no_peephole),
    )
    return [ops.swapaxes(steps.h, 0, 1), steps.h[-1], steps.cs[-1]]
