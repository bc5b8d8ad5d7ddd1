"""Chooses where a run computes, by the Keras backend."""

from typing import Any

import keras

from spanreader.errors import UserError, option
from spanreader.models.config import Config
from spanreader.training.steps.base import Placement


def choose_placement(config: Config, strategy: Any = None) -> Placement:
    backend = keras.backend.backend()
    if backend == "tensorflow":
        from spanreader.training.steps.tensorflow_placement import TensorFlowPlacement

        return TensorFlowPlacement.choose(config, strategy)
    if strategy is not None:
        raise UserError(f"A strategy needs {option('backend', 'tensorflow')}, not {backend}.")
    if backend == "jax":
        from spanreader.training.steps.jax_step import JaxStep

        return Placement(JaxStep)
    from spanreader.training.steps.torch_step import TorchStep

    return Placement(TorchStep)
