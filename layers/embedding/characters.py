"""A word's vector from its spelling: `(words, characters)` ids, 0 for padding."""

from typing import Any

import keras
from keras import ops

from spanreader.layers import native
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Shape, Tensor
from spanreader.layers.maxout import maxout
from spanreader.layers.recurrent import Recurrent


def _character_table(alphabet: int, size: int) -> keras.layers.Embedding:
    # The result is joined to a GloVe vector, so it starts at about the same scale.
    initializer = keras.initializers.RandomNormal(stddev=0.5)
    return keras.layers.Embedding(alphabet, size, initializer, name="table")


@serializable
class CharacterCNN(Layer):
    """`max_t relu(W [c_t; ...; c_t+width-1] + b)`, with zero vectors after the word's end."""

    def __init__(
        self, alphabet: int, character_size: int, units: int, filter_width: int = 5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filter_width = filter_width
        self.table = _character_table(alphabet, character_size)
        self.filter_shape = (filter_width * character_size, units)

    def build(self, spellings_shape: Shape) -> None:
        self.kernel = self.add_weight(self.filter_shape, name="kernel")
        self.bias = self.add_weight(self.filter_shape[1:], "zeros", name="bias")

    def call(self, spellings: Tensor) -> Tensor:
        characters = self.table(spellings)
        characters *= ops.cast(spellings > 0, characters.dtype)[:, :, None]
        _, length, size = characters.shape
        if native.kernels() is None:
            filters = ops.reshape(self.kernel, (self.filter_width, size, -1))
            return ops.relu(ops.max(ops.conv(characters, filters), axis=1) + self.bias)

        # Convolution and pooling are one maxout, whose pieces are the filters at each position.
        positions = length - self.filter_width + 1
        pieces = [
            ops.pad(self.kernel, [(first * size, (positions - 1 - first) * size), (0, 0)])
            for first in range(positions)
        ]
        words = ops.reshape(characters, (1, -1, length * size))
        biases = ops.tile(self.bias[None, None], (1, positions, 1))
        return ops.relu(ops.squeeze(maxout(words, ops.concatenate(pieces, axis=1), biases), 0))


@serializable
class CharacterLSTM(Layer):
    """The last output of an LSTM over the word's characters."""

    def __init__(self, alphabet: int, character_size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.table = _character_table(alphabet, character_size)
        self.lstm = Recurrent(units, directions="one", name="lstm")

    def call(self, spellings: Tensor) -> Tensor:
        # A padding word reads one padding character, because cuDNN takes no empty row.
        word_mask = ops.logical_or(spellings > 0, ops.arange(spellings.shape[1]) == 0)
        _, state = self.lstm(self.table(spellings), word_mask)
        return state[:, 0, : self.units]
