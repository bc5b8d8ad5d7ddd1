"""A learned extra word, which lets attention choose nothing."""

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Shape, Tensor


@serializable
class Sentinel(Layer):
    """Returns the sequence and its mask with one more word: first, so that padding stays last."""

    def build(self, sequence_shape: Shape) -> None:
        self.vector = self.add_weight((sequence_shape[-1],), "uniform", name="vector")

    def call(self, sequence: Tensor, word_mask: Tensor) -> tuple[Tensor, Tensor]:
        sentinel = ops.zeros_like(sequence[:, :1]) + self.vector
        present = ops.ones_like(word_mask[:, :1])
        return (
            ops.concatenate([sentinel, sequence], axis=1),
            ops.concatenate([present, word_mask], axis=1),
        )
