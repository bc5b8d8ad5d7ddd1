"""The one way in which the fast reader compares words."""

from typing import Any

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Features, Tensor
from spanreader.layers.linear import Linear
from spanreader.layers.similarity import dot_products


@serializable
class Affinity(Layer):
    """`0.5 relu(W a_i) . relu(W b_j)`, as `(batch, i, j)`. Equal words score high from the start.

    Without `others`, the words are compared with themselves. Padding is left to the caller.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keys = Linear(units, "relu", use_bias=False, name="keys")

    def call(self, words: Features, others: Features | None = None) -> Tensor:
        keys = self.keys(words)
        return dot_products(keys, 0.5 * (keys if others is None else self.keys(others)))
