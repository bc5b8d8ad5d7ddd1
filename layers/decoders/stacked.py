"""The recurrent decoders of King, Mandlekar and Ranalli. Their arguments are `Recurrent`'s."""

from typing import Any

from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Tensor
from spanreader.layers.decoders.base import Decoder, Logits, boundary_logits, head
from spanreader.layers.recurrent import Recurrent
from spanreader.layers.stacking import HorizontalStack, VerticalStack


@serializable
class BaselineDecoder(Decoder):
    """`start = C w_s` and `end = RNN(C) w_e`."""

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "one",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.rnn = Recurrent(units, cell, directions, dropout, name="rnn")
        self.start, self.end = head("start"), head("end")

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        reread, _ = self.rnn(passage, passage_mask, training=training)
        return boundary_logits(self.start(passage), self.end(reread), passage_mask)


@serializable
class VerticalDecoder(Decoder):
    """`S = RNN_s(C)` and `E = RNN_e(S)`; `start = S w_s` and `end = E w_e`."""

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "one",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.stack = VerticalStack(2, units, cell, directions, dropout, name="stack")
        self.start, self.end = head("start"), head("end")

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        starts, ends = self.stack(passage, passage_mask, training=training)
        return boundary_logits(self.start(starts), self.end(ends), passage_mask)


@serializable
class HorizontalDecoder(Decoder):
    """As `VerticalDecoder`, but `E = RNN_e(C)`, begun from the last state of RNN_s if `linked`."""

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "sum",
        dropout: float = 0.0,
        linked: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.stack = HorizontalStack(units, cell, directions, dropout, linked, name="stack")
        self.start, self.end = head("start"), head("end")

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        starts, ends = self.stack(passage, passage, passage_mask, passage_mask, training=training)
        return boundary_logits(self.start(starts), self.end(ends), passage_mask)
