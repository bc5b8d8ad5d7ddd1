"""Counts the matrix products of training, which the native kernels do fewer of than stock Keras."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spanreader.experiments.benchmark.workload import Workload
from spanreader.preprocessing.batches import input_shapes, target_spans
from spanreader.preprocessing.vectors.vocabulary import ALPHABET


def training_flop(workload: Workload) -> float:
    """For one example: three times the matrix products of a stock forward pass.

    That is the usual count, which takes a backward pass as two forward ones. The example has the
    workload's mean lengths, no padding and no word twice.
    Keras runs each recurrence for one step more, to learn its shapes, which adds about 1%.
    """
    from spanreader.layers import native
    from spanreader.models.span_model import build_model

    config, random = workload.config, np.random.default_rng(0)
    model = build_model(config, workload.vectors)
    inputs = {}
    for name, shape in input_shapes(config.extra_inputs).items():
        words = round(np.mean([len(getattr(pair, name.split("_")[0])) for pair in workload.pairs]))
        highest = len(workload.vectors) if len(shape) == 2 else ALPHABET
        inputs[name] = random.integers(1, highest, [1, words, *filter(None, shape)], np.int32)
    with native.choose(native=False):
        return 3 * _flop_of(lambda: model(inputs))


def native_flop(workload: Workload) -> float:
    """For one example: the products that the native path really runs, forward and backward."""
    import tensorflow as tf

    from spanreader.layers import native
    from spanreader.models.span_model import build_model

    if native.kernels() is None:
        return training_flop(workload)
    model = build_model(workload.config, workload.vectors)

    def differentiate() -> None:
        for batch in workload.batches:
            with tf.GradientTape() as tape:
                outputs = model(workload.padder.inputs(batch), training=True)
                losses = model.example_losses(outputs, target_spans(batch))
            tape.gradient(losses, model.trainable_weights)

    return _flop_of(differentiate) / len(workload.pairs)


def _flop_of(work: Callable[[], object]) -> float:
    from tensorflow.python.framework import op_callbacks

    terms = []

    def count(kind: str, operands: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        terms.append(_multiplications(str(kind), operands, outputs))  # some kinds come as bytes

    op_callbacks.add_op_callback(count)
    try:
        work()
    finally:
        op_callbacks.remove_op_callback(count)
    return 2 * float(sum(terms))


def _multiplications(kind: str, operands: Any, outputs: Any) -> float:
    if "SpanreaderRecurrence" in kind:  # each real word meets the recurrent kernel
        return float(np.sum(operands[2]) * np.prod(operands[8].shape))
    if "MatMul" in kind or kind == "Conv2D":
        right, batched = operands[1], kind != "Conv2D"
    elif "SpanreaderProduct" in kind:
        right, batched = operands[2], bool(operands[0])
    else:
        return 0
    # Each row of the result takes every element of the right operand once.
    return float(np.prod(outputs[0].shape[:-1]) * np.prod(right.shape[-2 if batched else 0 :]))
