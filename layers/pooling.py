"""One vector for a whole text."""

from typing import Any

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Tensor
from spanreader.layers.linear import Linear
from spanreader.layers.masking import masked_softmax, weighted_sum


@serializable
class Pooling(Layer):
    """`sum_j softmax_j(w . U_j) U_j`, over the real words."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.score = Linear(1, use_bias=False, name="score")

    def call(self, words: Tensor, word_mask: Tensor) -> Tensor:
        return weighted_sum(words, masked_softmax(self.score(words)[:, :, 0], word_mask))
