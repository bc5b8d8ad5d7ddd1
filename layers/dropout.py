"""Dropout with a cheap mask."""

from typing import Any

import keras

from spanreader.layers import native
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Features, Gated, Mixed


@serializable
class Dropout(Layer):
    """Ordinary inverted dropout. The two paths draw different masks from the same seed.

    Of unbuilt features it drops the factors, so that they stay unbuilt.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        if rate:
            self.seeds = keras.random.SeedGenerator()

    def call(self, values: Features, training: bool = False) -> Features:
        return self._drop(values) if training and self.rate else values

    def _drop(self, values: Features) -> Features:
        if isinstance(values, Mixed):
            return values._replace(values=self._drop(values.values))
        if isinstance(values, Gated):
            return values._replace(words=self._drop(values.words))
        if isinstance(values, list):
            return list(map(self._drop, values))
        kernels = native.kernels()
        if kernels is None:
            return keras.random.dropout(values, self.rate, seed=self.seeds)
        return kernels.dropout(values, self.rate, self.seeds.next())
