"""Dropout with a cheap mask."""

from typing import Any

import keras

from spanreader.layers import native
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Tensor


@serializable
class Dropout(Layer):
    """Ordinary inverted dropout. The two paths draw different masks from the same seed."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        if rate:
            self.seeds = keras.random.SeedGenerator()

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        if not (training and self.rate):
            return values
        kernels = native.kernels()
        if kernels is None:
            return keras.random.dropout(values, self.rate, seed=self.seeds)
        return kernels.dropout(values, self.rate, self.seeds.next())
