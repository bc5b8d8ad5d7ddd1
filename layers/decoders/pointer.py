"""The boundary model of Wang and Jiang's answer pointer."""

from typing import Any

from keras import ops

from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Shape, Tensor
from spanreader.layers.decoders.base import Decoder, Logits, boundary_logits, head, word_logits
from spanreader.layers.features import join
from spanreader.layers.linear import Linear
from spanreader.layers.masking import weighted_sum
from spanreader.layers.recurrent import STATES, make_cell


@serializable
class AnswerPointer(Decoder):
    """Points twice with the same weights: first at the start, then at the end.

        p_k = softmax_i(v . tanh(V R_i + W s_k-1 + b))        s_k = cell(sum_i p_ki R_i, s_k-1)

    `s_0` is learned. From zeros, the cell's recurrent weights would never be used.
    """

    def __init__(self, units: int, cell: str = "lstm", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state_shape = (STATES[cell], units)
        self.cell = make_cell(cell, units)
        self.from_words = Linear(units, use_bias=False, name="words")
        self.from_state = Linear(units, name="state")
        self.score = head("score")

    def build(self, passage_shape: Shape) -> None:
        self.initial_state = self.add_weight(self.state_shape, "uniform", name="initial_state")

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        passage = join(passage)
        words = self.from_words(passage)

        def point(state: list[Tensor]) -> Tensor:
            return self.score(ops.tanh(words + self.from_state(state[0])[:, None, :]))

        state = [part + ops.zeros_like(words[:, 0]) for part in ops.unstack(self.initial_state[:])]
        start = point(state)
        probabilities = ops.cast(ops.softmax(word_logits(start, passage_mask)), passage.dtype)
        _, state = self.cell(weighted_sum(passage, probabilities), state)
        return boundary_logits(start, point(state), passage_mask)
