"""Start and end from each word's vector alone."""

from typing import Any

from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Tensor
from spanreader.layers.decoders.base import Decoder, Logits, boundary_logits, head
from spanreader.layers.dropout import Dropout
from spanreader.layers.linear import Linear


@serializable
class DenseDecoder(Decoder):
    """Two feed-forward nets, each of `depth` ReLU layers and then a linear score."""

    def __init__(self, units: int, depth: int = 0, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start_net, self.end_net = (
            [*(Linear(units, "relu", name=f"{name}_{level}") for level in range(depth)), head(name)]
            for name in ("start", "end")
        )
        self.dropout = Dropout(dropout, name="dropout")

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        def score(net: list[Linear]) -> Tensor:
            hidden = passage
            for layer in net[:-1]:
                hidden = self.dropout(layer(hidden), training=training)
            return net[-1](hidden)

        return boundary_logits(score(self.start_net), score(self.end_net), passage_mask)
