"""The nets with which the dynamic decoder scores each word, given its last estimate.

`prepare(words)` is the part of the first layer that is the same in every iteration. Then
`call(words, prepared, context)` gives (batch, words, 1), where `context` is `[g; U_s; U_e]`.
"""

from typing import Any

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Shape, Tensor
from spanreader.layers.decoders.base import head
from spanreader.layers.dropout import Dropout
from spanreader.layers.features import matmul
from spanreader.layers.linear import Linear
from spanreader.layers.maxout import maxout


@serializable
class MLPScorer(Layer):
    """`w . tanh(W [U_t; context] + b)`"""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.from_context = Linear(units, name="context")
        self.score = head("score")

    def build(self, words_shape: Shape) -> None:
        self.word_kernel = self.add_weight((words_shape[-1], self.units), name="word_kernel")

    def prepare(self, words: Tensor) -> Tensor:
        return matmul(words, self.word_kernel)

    def call(self, words: Tensor, prepared: Tensor, context: Tensor) -> Tensor:
        return self.score(ops.tanh(prepared + self.from_context(context)[:, None, :]))


@serializable
class HighwayMaxout(Layer):
    """The highway maxout network of Xiong, Zhong and Socher.

    r = tanh(W_d context)            m1 = maxout(W_1 [U_t; r] + b_1)
    m2 = maxout(W_2 m1 + b_2)        score = maxout(W_3 [m1; m2] + b_3)
    """

    def __init__(self, units: int, pool: int = 16, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.pool = units, pool
        self.summary = Linear(units, "tanh", use_bias=False, name="summary")
        self.from_summary = Linear(pool * units, name="first")
        self.last = Linear(pool, name="third")
        self.dropout = Dropout(dropout, name="dropout")

    def build(self, words_shape: Shape) -> None:
        pieces = self.pool * self.units
        self.word_kernel = self.add_weight((words_shape[-1], pieces), name="word_kernel")
        self.second_kernel = self.add_weight((self.units, pieces), name="second_kernel")
        self.second_bias = self.add_weight((self.pool, self.units), "zeros", name="second_bias")

    def prepare(self, words: Tensor) -> Tensor:
        return matmul(words, self.word_kernel)

    def call(
        self, words: Tensor, prepared: Tensor, context: Tensor, training: bool = False
    ) -> Tensor:
        offsets = ops.reshape(self.from_summary(self.summary(context)), (-1, self.pool, self.units))
        first = maxout(words, self.word_kernel, offsets, scores=prepared)
        first = self.dropout(first, training=training)
        second = maxout(first, self.second_kernel, ops.zeros_like(offsets) + self.second_bias)
        second = self.dropout(second, training=training)
        # Without `initial`, Keras refuses a batch in which no row is left.
        return ops.max(self.last([first, second]), axis=-1, keepdims=True, initial=-float("inf"))
