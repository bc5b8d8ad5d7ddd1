"""The update rules, and the running average of the weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from spanreader.layers.contracts import Tensor
from spanreader.models.config import Config
from spanreader.training.steps.muon import KeepsMoments, Muon


def _rule(name: str) -> Any:
    return type(name, (KeepsMoments, getattr(keras.optimizers, name)), {})


def make_optimizer(config: Config) -> keras.optimizers.Optimizer:
    rate, beta_2 = config.learning_rate, config.beta2
    if config.optimizer == "adadelta":
        return _rule("Adadelta")(rate, rho=0.95, epsilon=1e-6)  # Zeiler's values
    if config.optimizer == "muon":
        return Muon(rate, config.weight_decay, beta_2=beta_2, sixteen_bit=config.mixed_precision)
    if config.optimizer == "adamw":
        return _rule("AdamW")(rate, config.weight_decay, beta_2=beta_2)
    return _rule(config.optimizer.capitalize())(rate, beta_2=beta_2)


def optimizer_state(
    optimizer: keras.optimizers.Optimizer, weights: Mapping[str, keras.Variable]
) -> dict[str, keras.Variable]:
    """The update count and each weight's two moments, under names that Keras cannot change.

    A loss scale is left out: it finds its level again, and the run can move between devices.
    """
    rule = getattr(optimizer, "inner_optimizer", optimizer)
    moments = {"first": rule.first_moments, "second": rule.second_moments}
    named = {
        f"{kind}/{name}": x
        for kind in moments
        for name, x in zip(weights, moments[kind], strict=True)
    }
    return {"updates": rule.iterations, **named}


class WeightAverage:
    """An exponential average that forgets quickly at first, which Keras's own does not."""

    def __init__(self, weights: Sequence[keras.Variable], decay: float) -> None:
        self.weights, self.decay = weights, decay
        self.variables = [keras.Variable(np.array(x.numpy()), trainable=False) for x in weights]

    def update(self, step: Tensor) -> None:
        updates = ops.cast(step, "float32")
        decay = ops.minimum(self.decay, (1 + updates) / (10 + updates))
        for average, weight in zip(self.variables, self.weights, strict=True):
            average.assign_sub((1 - decay) * (average.value - weight.value))
