"""A dense layer that takes attention's unbuilt features."""

from typing import Any

import keras

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Features, Shape, Tensor
from spanreader.layers.features import project, width


@serializable
class Linear(Layer):
    """`activation(x W + b)`, for each word alone. With `units=None` it keeps the width."""

    def __init__(
        self,
        units: int | None,
        activation: str = "linear",
        use_bias: bool = True,
        initializer: str = "glorot_uniform",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.initializer = initializer

    def build(self, features_shape: Shape) -> None:
        shape = (width(features_shape), self.units or width(features_shape))
        self.kernel = self.add_weight(shape, self.initializer, name="kernel")
        if self.use_bias:
            self.bias = self.add_weight(shape[1:], "zeros", name="bias")

    def call(self, features: Features) -> Tensor:
        projected = project(features, self.kernel)
        return self.activation(projected + self.bias if self.use_bias else projected)
