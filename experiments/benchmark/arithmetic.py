"""Counts the arithmetic that a model's equations call for."""

from typing import Any

import numpy as np

from spanreader.experiments.benchmark.workload import Workload
from spanreader.preprocessing.batches import input_shapes
from spanreader.preprocessing.vocabulary import ALPHABET


def training_flop(workload: Workload) -> float:
    """For one example: three times the matrix products of a stock forward pass.

    That is the usual count, which takes a backward pass as two forward ones. The example has the
    workload's mean lengths, no padding and no word twice, so no shortcut of ours lowers it.
    Keras runs each recurrence for one step more, to learn its shapes, which adds about 1%.
    """
    from tensorflow.python.framework import op_callbacks

    from spanreader.layers import native
    from spanreader.models.span_model import build_model

    config, random = workload.config, np.random.default_rng(0)
    model = build_model(config, workload.vectors)
    inputs = {}
    for name, shape in input_shapes(config.extra_inputs).items():
        words = round(np.mean([len(getattr(pair, name.split("_")[0])) for pair in workload.pairs]))
        highest = len(workload.vectors) if len(shape) == 2 else ALPHABET
        inputs[name] = random.integers(1, highest, [1, words, *filter(None, shape)], np.int32)
    counts = []

    def count(kind: str, operands: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        kind = str(kind)  # some come as bytes
        if "MatMul" in kind or kind == "Conv2D":
            # Each output is a sum over the right operand's depth.
            right, result = operands[1], outputs[0]
            depth = np.prod(right.shape[-2 if "MatMul" in kind else 0 :]) / result.shape[-1]
            counts.append(2 * np.prod(result.shape) * depth)

    op_callbacks.add_op_callback(count)
    try:
        with native.choose(native=False):
            model(inputs)
    finally:
        op_callbacks.remove_op_callback(count)
    return 3 * float(sum(counts))
