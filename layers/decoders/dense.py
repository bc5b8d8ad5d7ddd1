"""Start and end from each word's vector alone."""

from typing import Any

from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Tensor
from spanreader.layers.decoders.base import Decoder, Logits, boundary_logits, head
from spanreader.layers.linear import Linear


@serializable
class DenseDecoder(Decoder):
    """Two feed-forward nets, each of `depth` ReLU layers and then a linear score."""

    def __init__(self, units: int, depth: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start_net, self.end_net = (
            [*(Linear(units, "relu", name=f"{name}_{level}") for level in range(depth)), head(name)]
            for name in ("start", "end")
        )

    def call(
        self, passage: Features, attended: Features, passage_mask: Tensor, training: bool = False
    ) -> Logits:
        start = end = passage
        for start_layer, end_layer in zip(self.start_net, self.end_net, strict=True):
            start, end = start_layer(start), end_layer(end)
        return boundary_logits(start, end, passage_mask)
