"""A soft match between the two texts, before either is encoded."""

from typing import Any

from keras import ops

from spanreader.layers.affinity import Affinity
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Mixed, Tensor
from spanreader.layers.masking import masked_softmax


@serializable
class Alignment(Layer):
    """For each passage word, the question's vectors averaged under `softmax(Affinity)`.

    The question gets the same from the passage, so that one encoder can still read both. Padded
    words get no weight.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.affinity = Affinity(units, name="affinity")

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> tuple[Mixed, Mixed]:
        affinity = self.affinity(passage, question)
        to_question = masked_softmax(affinity, question_mask[:, None, :])
        to_passage = masked_softmax(ops.swapaxes(affinity, 1, 2), passage_mask[:, None, :])
        return Mixed(to_question, question), Mixed(to_passage, passage)
