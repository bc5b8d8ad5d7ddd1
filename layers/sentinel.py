"""An extra word, which lets attention choose nothing."""

from typing import Any

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Shape, Tensor


@serializable
class Sentinel(Layer):
    """Returns the sequence and its mask with one more word: first, so that padding stays last.

    Unless it is `learned`, the word is a zero vector.
    """

    def __init__(self, learned: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.learned = learned

    def build(self, sequence_shape: Shape) -> None:
        shape = (sequence_shape[-1],)
        self.vector = self.add_weight(shape, "uniform", name="vector") if self.learned else 0.0

    def call(self, sequence: Tensor, word_mask: Tensor) -> tuple[Tensor, Tensor]:
        sentinel = ops.zeros_like(sequence[:, :1]) + self.vector
        present = ops.ones_like(word_mask[:, :1])
        return (
            ops.concatenate([sentinel, sequence], axis=1),
            ops.concatenate([present, word_mask], axis=1),
        )
