"""Lets each passage word look at the rest of the passage."""

from typing import Any

from keras import ops

from spanreader.layers.affinity import Affinity
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Features, Shape, Tensor
from spanreader.layers.features import join, matmul, width
from spanreader.layers.linear import Linear
from spanreader.layers.masking import masked_softmax
from spanreader.layers.recurrent import Recurrent

# This is less than the penalty on padding, so that a passage's only word attends to itself.
_SELF_PENALTY = 1e4


@serializable
class SelfAttention(Layer):
    """From the attention's output G and the modelling layers' M, returns `[M; M2]`.

        S_i = sum_j softmax_j(Affinity(M_i, M_j)) M_j,  j != i
        M2 = RNN(G + relu(W [M; S] + b))

    Padded words get no weight. The arguments are `Recurrent`'s.
    """

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "concat",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.affinity = Affinity(units, name="affinity")
        self.rnn = Recurrent(units, cell, directions, dropout, name="rnn")

    def build(self, modeled_shape: Shape, attended_shape: Shape) -> None:
        self.mixing = Linear(width(attended_shape), "relu", dtype=self.dtype_policy, name="mixing")

    def call(
        self, modeled: Features, attended: Features, word_mask: Tensor, training: bool = False
    ) -> Features:
        modeled = join(modeled)
        affinity = self.affinity(modeled)
        positions = ops.arange(ops.shape(modeled)[1])
        itself = ops.cast(ops.equal(positions[:, None], positions), affinity.dtype)
        weights = masked_softmax(affinity - _SELF_PENALTY * itself, word_mask[:, None, :])
        mixed = self.mixing([modeled, matmul(weights, modeled)])
        reread, _ = self.rnn(join(attended) + mixed, word_mask, training=training)
        return [modeled, reread]
