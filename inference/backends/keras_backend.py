"""Runs the Keras model itself."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import keras
import numpy as np

from spanreader import runtime
from spanreader.errors import UserError
from spanreader.inference.backends.base import OUTPUTS
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Inputs, input_shapes


def parallel_tasks() -> int:
    """How many single-threaded computations should be in flight."""
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return tf.config.threading.get_inter_op_parallelism_threads() or os.cpu_count() or 1


class KerasBackend:
    batch_tokens = 2048

    def __init__(self, model: SpanModel, threads: int | None = None) -> None:
        runtime.claim_keras()
        self.model, self.threads = model, threads or parallel_tasks()
        self.forward = _traced(model)

    def run(self, inputs: Inputs, outputs: Sequence[str]) -> list[np.ndarray]:
        runtime.claim_keras()
        results = self.forward(inputs)
        return [np.asarray(results[name]) for name in outputs]

    def __reduce__(self) -> NoReturn:
        raise UserError(f"A reader that runs in Keras cannot be pickled. {runtime.EXPORT_IT}")


def _traced(model: SpanModel) -> Callable[[Inputs], dict[str, Any]]:
    """Traced once, at its first call, for every size."""

    def forward(inputs: Inputs) -> dict[str, Any]:
        outputs = model(inputs)
        return {name: outputs[name] for name in OUTPUTS}

    if keras.backend.backend() != "tensorflow":
        return forward
    import tensorflow as tf

    shapes = input_shapes(model.config.extra_inputs)
    signature = {name: tf.TensorSpec(shape, tf.int32) for name, shape in shapes.items()}
    return tf.function(forward, input_signature=[signature], autograph=False)
