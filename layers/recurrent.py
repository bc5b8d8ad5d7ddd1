"""An LSTM or GRU in one or two directions, on a backend's fast path or on stock Keras."""

from typing import Any

import keras
from keras import ops

from spanreader.layers import fused, native, portable
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Features, Shape, Tensor
from spanreader.layers.dropout import Dropout
from spanreader.layers.features import join, project, width
from spanreader.layers.masking import lengths

STATES = {"lstm": 2, "gru": 1}  # [h; c] or [h]


def make_cell(cell: str, units: int) -> keras.layers.Layer:
    return {"lstm": keras.layers.LSTMCell, "gru": keras.layers.GRUCell}[cell](units, name="cell")


def direction_names(directions: str) -> list[str]:
    if directions not in ("one", "concat", "sum"):
        raise ValueError(f"directions must be 'one', 'concat' or 'sum', not {directions!r}")
    return ["forward"] if directions == "one" else ["forward", "backward"]


def merge(outputs: list[Tensor], directions: str) -> Tensor:
    return outputs[0] + outputs[1] if directions == "sum" else join(outputs)


@serializable
class Recurrent(Layer):
    """Reads a sequence, and returns `(outputs, last state)`.

    `directions` is "one" (forward only), or "concat" or "sum" for both. Each row is read up to its
    own length, and outputs are zero on padding. A state is `(batch, directions, units)` for a GRU
    and `(batch, directions, 2 units)` for an LSTM. Dropout is on the outputs alone.
    """

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "concat",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.directions = directions
        self.state_count = STATES[cell]
        self.state_size = self.state_count * units
        stock = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU}[cell]
        self.rnns = [
            stock(
                units,
                return_sequences=True,
                return_state=True,
                zero_output_for_mask=True,
                go_backwards=name == "backward",
                name=name,
            )
            for name in direction_names(directions)
        ]
        self.dropout = Dropout(dropout, name="dropout")

    def build(self, features_shape: Shape) -> None:
        for rnn in self.rnns:
            rnn.build((None, None, width(features_shape)))

    def call(
        self,
        features: Features,
        word_mask: Tensor,
        initial_state: Tensor | None = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        if initial_state is None:
            shape = (ops.shape(word_mask)[0], len(self.rnns), self.state_size)
            initial_state = ops.zeros(shape, self.compute_dtype)
        if as_one_op := portable if portable.is_tracing() else fused.recurrences():
            outputs, state = as_one_op.recur(self.rnns, join(features), word_mask, initial_state)
            return self.dropout(merge(outputs, self.directions), training=training), state
        kernels = native.kernels()
        if kernels is None:
            features = join(features)

        outputs, states = [], []
        for index, rnn in enumerate(self.rnns):
            initial = initial_state[:, index]
            if kernels is None:
                output, state = self._stock(rnn, features, word_mask, initial)
            else:
                projected = project(features, rnn.cell.kernel)
                output, state, _ = kernels.recur(
                    rnn.cell, projected, lengths(word_mask), initial, rnn.go_backwards
                )
            outputs.append(output)
            states.append(state)
        merged = merge(outputs, self.directions)
        return self.dropout(merged, training=training), ops.stack(states, axis=1)

    def _stock(
        self, rnn: keras.layers.RNN, inputs: Tensor, word_mask: Tensor, initial: Tensor
    ) -> tuple[Tensor, Tensor]:
        initial_state = ops.split(initial, self.state_count, axis=-1)
        # `__call__` would warn that no implicit mask is passed on.
        outputs, *state = rnn.call(inputs, mask=word_mask, initial_state=initial_state)
        return ops.flip(outputs, axis=1) if rnn.go_backwards else outputs, join(state)
