"""Muon (Jordan et al., 2024): momentum, with every singular value of the update brought near 1."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from spanreader.layers import native
from spanreader.layers.contracts import Tensor
from spanreader.layers.features import matmul

_MOMENTUM = 0.95
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_ADAM_RMS = 0.2  # Updates are scaled to this, Adam's usual size, so that one rate serves both.
_THINNEST = 4  # A thinner kernel holds a few scoring vectors, and is left to AdamW.


class KeepsMoments:
    """For an optimizer with two moments of each weight, which Keras has no public names for."""

    def add_optimizer_variables(self, *arguments: Any, **kwargs: Any) -> Any:
        moments = super().add_optimizer_variables(*arguments, **kwargs)  # type: ignore[misc]
        self.first_moments, self.second_moments = moments
        return moments


class Muon(KeepsMoments, keras.optimizers.AdamW):
    """Muon for the kernels, and AdamW for every other weight.

    Keras's own cannot use the native products, which are most of this rule's time.
    """

    def __init__(self, *arguments: Any, sixteen_bit: bool = False, **kwargs: Any) -> None:
        super().__init__(*arguments, **kwargs)
        self.sixteen_bit = sixteen_bit

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._kernels = {
            index
            for index, x in enumerate(variables)
            if x.name.endswith("kernel") and len(x.shape) == 2 and min(x.shape) >= _THINNEST
        }

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)  # Keras's guide to optimizers does the same.
        if index not in self._kernels:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = _MOMENTUM * self.first_moments[index] + gradient
        self.assign(self.first_moments[index], momentum)
        with native.choose(sixteen_bit=self.sixteen_bit):
            direction = orthogonalized(gradient + _MOMENTUM * momentum)
        self.assign_sub(
            variable, learning_rate * _ADAM_RMS * max(variable.shape) ** 0.5 * direction
        )


def orthogonalized(matrix: Tensor) -> Tensor:
    """Roughly `U V^T`, of `matrix = U S V^T`, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonalized(ops.transpose(matrix)))
    linear, cubic, quintic = _QUINTIC
    matrix /= ops.sqrt(ops.sum(matrix * matrix)) + 1e-7
    for _ in range(_ITERATIONS):
        gram = matmul(matrix, ops.transpose(matrix))
        matrix = linear * matrix + matmul(cubic * gram + quintic * matmul(gram, gram), matrix)
    return matrix
