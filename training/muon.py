"""Muon (Jordan et al., 2024): momentum, with every singular value of the update brought near 1."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from spanreader.layers import native
from spanreader.layers.contracts import Tensor
from spanreader.layers.features import matmul

_MOMENTUM = 0.95
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_ADAM_RMS = 0.2  # the usual size of an Adam update, so that one rate serves both rules
_THINNEST = 4  # a thinner kernel is a few scoring vectors, not a linear map


class Muon(keras.optimizers.AdamW):
    """Muon for the kernels, and AdamW for every other weight.

    Keras's own cannot use the native products, which are most of this rule's time.
    """

    def __init__(self, *arguments: Any, bfloat16: bool = False, **kwargs: Any) -> None:
        super().__init__(*arguments, **kwargs)
        self.bfloat16 = bfloat16

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._is_kernel = [
            x.name.endswith("kernel") and len(x.shape) == 2 and min(x.shape) >= _THINNEST
            for x in variables
        ]

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        if not self._is_kernel[index]:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = _MOMENTUM * self._momentums[index] + gradient
        self.assign(self._momentums[index], momentum)
        with native.choose(bfloat16=self.bfloat16):
            direction = orthogonalized(gradient + _MOMENTUM * momentum)
        self.assign_sub(
            variable, learning_rate * _ADAM_RMS * max(variable.shape) ** 0.5 * direction
        )


def orthogonalized(matrix: Tensor) -> Tensor:
    """Roughly `U V^T`, of `matrix = U S V^T`, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return tf.transpose(orthogonalized(tf.transpose(matrix)))
    linear, cubic, quintic = _QUINTIC
    matrix /= tf.norm(matrix) + 1e-7
    for _ in range(_ITERATIONS):
        gram = matmul(matrix, tf.transpose(matrix))
        matrix = linear * matrix + matmul(cubic * gram + quintic * matmul(gram, gram), matrix)
    return matrix
