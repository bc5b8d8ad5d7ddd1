"""The base class of this package's layers."""

from typing import Any

import keras

serializable = keras.saving.register_keras_serializable(package="spanreader")


class Layer(keras.layers.Layer):
    """A Keras layer that XLA leaves alone, except on JAX, where nothing runs well without it.

    XLA would compile anew for every batch length, and can run neither cuDNN's recurrences nor the
    native kernels. Keras derives `get_config` from each constructor's arguments.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = keras.backend.backend() == "jax"

    def build(self, *shapes: Any) -> None:
        """Children are built by their first call, when their input widths are known."""
