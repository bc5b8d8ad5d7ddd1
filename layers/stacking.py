"""The two ways in which King, Mandlekar and Ranalli stack recurrent layers."""

from typing import Any

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Features, Tensor
from spanreader.layers.recurrent import Recurrent


@serializable
class VerticalStack(Layer):
    """Each layer reads the outputs of the one below. Returns every layer's outputs, lowest first.

    The arguments after `depth` are `Recurrent`'s.
    """

    def __init__(
        self,
        depth: int,
        units: int,
        cell: str = "lstm",
        directions: str = "concat",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.levels = [
            Recurrent(units, cell, directions, dropout, name=f"level_{level}")
            for level in range(depth)
        ]

    def call(self, features: Features, word_mask: Tensor, training: bool = False) -> list[Tensor]:
        outputs = []
        for level in self.levels:
            features, _ = level(features, word_mask, training=training)
            outputs.append(features)
        return outputs


@serializable
class HorizontalStack(Layer):
    """Reads two sequences, the second from the last state of the first. Returns both outputs.

    Each direction hands over its own state. With `linked` off the second starts from zeros, and
    with `shared` on, one set of weights reads both. The other arguments are `Recurrent`'s.
    """

    def __init__(
        self,
        units: int,
        cell: str = "lstm",
        directions: str = "concat",
        dropout: float = 0.0,
        linked: bool = True,
        shared: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.linked = linked
        self.readers = [
            Recurrent(units, cell, directions, dropout, name=name)
            for name in (["shared"] if shared else ["first", "second"])
        ]

    def call(
        self,
        first: Features,
        second: Features,
        first_mask: Tensor,
        second_mask: Tensor,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        first, state = self.readers[0](first, first_mask, training=training)
        state = state if self.linked else None
        second, _ = self.readers[-1](second, second_mask, initial_state=state, training=training)
        return first, second

    def equalize(self) -> None:
        """Gives the second reader the first one's present weights. They still train apart."""
        for source, target in zip(self.readers[0].weights, self.readers[-1].weights, strict=True):
            target.assign(ops.copy(source))  # JAX cannot train two weights in one buffer.
