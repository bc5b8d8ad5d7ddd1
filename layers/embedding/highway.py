"""The highway layer of Srivastava, Greff and Schmidhuber."""

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Shape, Tensor
from spanreader.layers.linear import Linear


@serializable
class Highway(Layer):
    """`t * relu(W x + b) + (1 - t) * x`, where `t = sigmoid(W_t x + b_t)`."""

    def build(self, words_shape: Shape) -> None:
        self.transform = Linear(words_shape[-1], "relu", name="transform")
        self.gate = Linear(words_shape[-1], "sigmoid", name="gate")
        self.transform.build(words_shape)
        self.gate.build(words_shape)

    def call(self, words: Tensor) -> Tensor:
        return words + self.gate(words) * (self.transform(words) - words)
