"""No attention: the first model of King, Mandlekar and Ranalli."""

from typing import Any

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Attended, Mixed, Tensor
from spanreader.layers.features import join
from spanreader.layers.masking import final_states, lengths


@serializable
class NoAttention(Layer):
    """Puts the question's final state beside each passage word: `[P_i; q]`.

    `directions` says how many directions are concatenated in the question's states. The weights
    point at the question's last word.
    """

    def __init__(self, directions: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.directions = directions

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Attended:
        final = join(final_states(question, question_mask, self.directions))
        everywhere = ops.ones_like(passage[:, :, :1])
        last = ops.one_hot(lengths(question_mask) - 1, ops.shape(question)[1], dtype=passage.dtype)
        features = [passage, Mixed(everywhere, final[:, None, :])]
        return Attended(features, everywhere * last[:, None, :])
