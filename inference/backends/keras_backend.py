"""Runs the Keras model itself."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import keras
import numpy as np

from spanreader import runtime
from spanreader.errors import UserError
from spanreader.inference.backends.base import OUTPUTS
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Inputs, enlarged_inputs, input_shapes

Forward = Callable[[Inputs], dict[str, Any]]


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
        self.forward = _FORWARDS[keras.backend.backend()](model)
        if runtime.gpu_names():
            self.batch_tokens *= 16

    def run(self, inputs: Inputs, outputs: Sequence[str]) -> list[np.ndarray]:
        runtime.claim_keras()
        results = self.forward(inputs)
        return [np.asarray(results[name]) for name in outputs]

    def __reduce__(self) -> NoReturn:
        raise UserError(f"A reader that runs in Keras cannot be pickled. {runtime.EXPORT_IT}")


def _outputs(model: SpanModel, inputs: Inputs) -> dict[str, Any]:
    outputs = model(inputs)
    return {name: outputs[name] for name in OUTPUTS}


def _on_tensorflow(model: SpanModel) -> Forward:
    """The model is traced once, at its first call, for every size."""
    import tensorflow as tf

    shapes = input_shapes(model.config.extra_inputs)
    signature = {name: tf.TensorSpec(shape, tf.int32) for name, shape in shapes.items()}
    # All lambdas here would share their code, so TensorFlow would take five readers for retracing.
    forward = functools.partial(_outputs, model)
    return tf.function(forward, input_signature=[signature], autograph=False)


def _on_torch(model: SpanModel) -> Forward:
    import torch

    @torch.no_grad()
    def forward(inputs: Inputs) -> dict[str, Any]:
        return {name: output.cpu() for name, output in _outputs(model, inputs).items()}

    return forward


def _on_jax(model: SpanModel) -> Forward:
    """Each shape is compiled anew, so rows go in groups of one size and lengths are powers of 2."""
    import jax

    rows, *fewest_words = (128, 256, 64) if runtime.gpu_names() else (8, 64, 32)

    @jax.jit
    def compiled(values: list[Any], inputs: Inputs) -> dict[str, Any]:
        with keras.StatelessScope(list(zip(model.weights, values, strict=True))):
            return _outputs(model, inputs)

    def forward(inputs: Inputs) -> dict[str, Any]:
        count, *words = *inputs["passage"].shape, inputs["question"].shape[1]
        lengths = [
            max(x, 1 << (n - 1).bit_length()) for x, n in zip(fewest_words, words, strict=True)
        ]
        # Long passages go in smaller groups, which bounds the memory.
        size = max(1, min(rows, rows * 512 * 64 // (lengths[0] * lengths[1])))
        padded = enlarged_inputs(inputs, -(-count // size) * size, *lengths)
        values = [weight.value for weight in model.weights]
        groups = [
            compiled(values, {name: ids[first : first + size] for name, ids in padded.items()})
            for first in range(0, count, size)
        ]
        outputs = {x: np.concatenate([group[x] for group in groups])[:count] for x in OUTPUTS}
        outputs["attention"] = outputs["attention"][:, :, : words[1]]
        return {name: output[:, : words[0]] for name, output in outputs.items()}

    return forward


_FORWARDS = {"tensorflow": _on_tensorflow, "jax": _on_jax, "torch": _on_torch}
