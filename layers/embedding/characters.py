"""A word's vector from its spelling: `(words, characters)` ids, 0 for padding."""

from typing import Any

import keras
from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Tensor
from spanreader.layers.linear import Linear
from spanreader.layers.recurrent import Recurrent


def _character_table(alphabet: int, size: int) -> keras.layers.Embedding:
    # About the scale of GloVe, beside which the result stands.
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
        self.filters = Linear(units, name="filters")

    def call(self, spellings: Tensor) -> Tensor:
        characters = self.table(spellings)
        characters *= ops.cast(spellings > 0, characters.dtype)[:, :, None]
        positions = spellings.shape[1] - self.filter_width + 1
        shifted = [characters[:, first : first + positions] for first in range(self.filter_width)]
        return ops.relu(ops.max(self.filters(ops.concatenate(shifted, axis=-1)), axis=1))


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
