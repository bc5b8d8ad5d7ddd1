"""The Match-LSTM of Wang and Jiang."""

from typing import TYPE_CHECKING, Any

from keras import ops

from spanreader.layers import fused, native, portable
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Attended, Shape, Tensor
from spanreader.layers.dropout import Dropout
from spanreader.layers.features import join, matmul
from spanreader.layers.linear import Linear
from spanreader.layers.masking import lengths, masked_softmax, weighted_sum
from spanreader.layers.recurrent import STATES, direction_names, make_cell, merge

if TYPE_CHECKING:
    from spanreader.layers.native.bindings import Kernels

_GAIN, _SCORE = 4.0, 0.3  # These are large enough to tell a new LSTM's small states apart.
_BEND = 0.66  # This is where tanh curves most.


@serializable
class MatchLSTM(Layer):
    """A recurrence over the passage whose own state steers its attention to the question.

        G_ij = tanh(W_q Q_j + W_p P_i + W_m h_i-1 + b)        A_ij = softmax_j(w . G_ij)
        h_i = cell([P_i; sum_j A_ij Q_j], h_i-1)              features_i = h_i

    `directions` is as in `Recurrent`. Two directions share all weights, and their attention weights
    are averaged. Padded question words get no weight, and padded passage words leave the state be.
    """

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "one",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.directions = directions
        self.state_count = STATES[cell]
        self.cell = make_cell(cell, units)
        self.to_key = Linear(units, use_bias=False, name="question")
        self.to_query = Linear(units, name="passage")
        self.dropout = Dropout(dropout, name="dropout")

    def build(self, passage_shape: Shape, question_shape: Shape) -> None:
        self.to_query.build(passage_shape)
        self.to_key.build(question_shape)
        self.state_kernel = self.add_weight((self.units, self.units), name="state_kernel")
        self.scorer = self.add_weight((self.units,), "glorot_uniform", name="scorer")
        self.cell.build((None, passage_shape[-1] + question_shape[-1]))

    def start_from_likeness(self) -> None:
        """Sets the weights so that a score falls with the distance between its two words.

        With `W_p = -W_q`, a unit sees `d`, a projection of their difference. It is paired with a
        unit that sees `-d`, and `tanh(b + d) + tanh(b - d)` peaks at 0. All still train freely.
        """
        pairs, odd = divmod(self.units, 2)
        half = _GAIN * self.to_key.kernel[:, :pairs]
        kernel = join([half, -half, ops.zeros((half.shape[0], odd))])
        self.to_key.kernel.assign(kernel)
        self.to_query.kernel.assign(-kernel)
        self.to_query.bias.assign(ops.full((self.units,), _BEND))
        self.scorer.assign(ops.full((self.units,), _SCORE))

    def call(
        self,
        passage: Tensor,
        question: Tensor,
        passage_mask: Tensor,
        question_mask: Tensor,
        training: bool = False,
    ) -> Attended:
        initial = ops.zeros((ops.shape(passage)[0], self.state_count * self.units), passage.dtype)
        reverses = [name == "backward" for name in direction_names(self.directions)]
        inputs = (passage, question, passage_mask, question_mask, initial)
        kernels = native.kernels()
        if match := getattr(fused.recurrences(), "match", None):
            sweeps = match(self, *inputs, len(reverses))
        elif kernels is None:
            sweeps = [self._stock(*inputs, reverse) for reverse in reverses]
        else:
            sweeps = self._native(*inputs, reverses, kernels)
        states = merge([states for states, _ in sweeps], self.directions)
        weights = sum(weights for _, weights in sweeps) / len(sweeps)
        return Attended(self.dropout(states, training=training), weights)

    def _stock(
        self,
        passage: Tensor,
        question: Tensor,
        passage_mask: Tensor,
        question_mask: Tensor,
        initial: Tensor,
        reverse: bool,
    ) -> tuple[Tensor, Tensor]:
        keys, width = self.to_key(question), passage.shape[-1]
        present = ops.cast(passage_mask, passage.dtype)[:, :, None]

        def step(carry: Any, inputs: Any) -> Any:
            before, _ = carry
            word, query, is_word = inputs[:, :width], inputs[:, width:-1], inputs[:, -1:]
            state = ops.split(before, self.state_count, axis=-1)
            query += ops.matmul(state[0], self.state_kernel)
            scores = ops.sum(self.scorer * ops.tanh(keys + query[:, None, :]), axis=-1)
            weights = masked_softmax(scores, question_mask)
            _, state = self.cell(join([word, weighted_sum(question, weights)]), state)
            after = ops.where(is_word > 0, join(list(state)), before)
            return after, weights

        # These are joined, since TensorFlow's scan fails on several tensors of unknown length.
        by_time = ops.swapaxes(join([passage, self.to_query(passage), present]), 0, 1)
        start = (initial, ops.zeros_like(question[:, :, 0]))
        states, weights = portable.scan(step, start, by_time, reverse)
        states = ops.swapaxes(states, 0, 1)[:, :, : self.units]
        return states * present, ops.swapaxes(weights, 0, 1) * present

    def _native(
        self,
        passage: Tensor,
        question: Tensor,
        passage_mask: Tensor,
        question_mask: Tensor,
        initial: Tensor,
        reverses: list[bool],
        kernels: "Kernels",
    ) -> list[tuple[Tensor, Tensor]]:
        from spanreader.layers.native.bindings import Question

        width = passage.shape[-1]
        projected = matmul(passage, self.cell.kernel[:width])
        attended = Question(
            passage_queries=self.to_query(passage),
            state_kernel=self.state_kernel,
            keys=self.to_key(question),
            values=matmul(question, self.cell.kernel[width:]),
            scorer=self.scorer,
            lengths=lengths(question_mask),
        )
        sweeps = [
            kernels.recur(self.cell, projected, lengths(passage_mask), initial, reverse, attended)
            for reverse in reverses
        ]
        return [(states, weights) for states, _, weights in sweeps]
