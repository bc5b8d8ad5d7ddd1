"""BiDAF's output layer."""

from typing import Any

from keras import ops

from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Gated, Mixed, Tensor
from spanreader.layers.decoders.base import Decoder, Logits, boundary_logits, head, word_logits
from spanreader.layers.features import blocks, join
from spanreader.layers.masking import weighted_sum
from spanreader.layers.recurrent import Recurrent


@serializable
class FlowDecoder(Decoder):
    """`start = [G; M] w_s` and `end = [G; RNN(M)] w_e`, where G is the attention's output.

    With `authors_end_layer` the RNN reads `[G; M; M * a; a]`, as in the authors' code, where `a` is
    the mean of M under the start distribution.
    """

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "concat",
        dropout: float = 0.0,
        authors_end_layer: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.authors_end_layer = authors_end_layer
        self.rnn = Recurrent(units, cell, directions, dropout, name="rnn")
        self.start, self.end = head("start"), head("end")

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        start = self.start(blocks(attended) + blocks(passage))
        if self.authors_end_layer:
            modeled = join(passage)
            probabilities = ops.cast(ops.softmax(word_logits(start, passage_mask)), modeled.dtype)
            mean = weighted_sum(modeled, probabilities)
            on_every_word = Mixed(ops.ones_like(start), mean[:, None, :])
            passage = [*blocks(attended), Gated(modeled, mean), on_every_word]
        reread, _ = self.rnn(passage, passage_mask, training=training)
        return boundary_logits(start, self.end([*blocks(attended), reread]), passage_mask)
