"""What is timed. Each contender lives in a process of its own, which it may set up as it likes.

A contender is a dict of tasks. A task does one round of work and returns how much that was.
"""

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from spanreader import runtime
from spanreader.experiments.benchmark.workload import Workload
from spanreader.inference.backends.base import LOGITS
from spanreader.preprocessing.batches import answering_batches

Tasks = dict[str, Callable[[], float]]

SIXTEEN_BITS = "16 bits"  # This is in the name of whatever multiplies at that precision.


def keras_reader(
    workload: Workload, backend: str, stock: bool = False, sixteen_bits: bool = False
) -> Tasks:
    """Stock means Keras's own recurrent layers, default threads and whole batches."""
    if stock:
        os.environ["SPANREADER_NATIVE"] = "0"
    runtime.choose_backend(backend)
    runtime.start_keras(tuned=not stock)
    from spanreader.inference.backends.keras_backend import KerasBackend, parallel_tasks
    from spanreader.models.span_model import build_model
    from spanreader.training.steps.placement import choose_placement

    config = workload.config.replace(mixed_precision=sixteen_bits)
    placement: Any = choose_placement(config)
    if stock and backend == "tensorflow":
        placement = dataclasses.replace(placement, parallel_shards=1)
    elif sixteen_bits and "float32" in placement.describe(config):
        return {}
    with placement.scope():
        model = build_model(config, workload.vectors)
    step, numbers = placement.training_step(model), itertools.count()
    feed, pairs = step.feed(itertools.cycle(workload.batches), workload.padder), workload.pairs

    def train() -> float:
        losses = [step(feed, next(numbers), config.learning_rate)[0] for _ in workload.batches]
        float(losses[-1])  # This waits until the device has finished.
        return len(pairs)

    if sixteen_bits or not workload.times_answering:
        return {"train": train}
    network = KerasBackend(model)

    def answer() -> float:
        step.state()  # On JAX the step holds the weights until they are asked for.
        inputs = [workload.padder.inputs([pairs[n] for n in b]) for b in answering_batches(pairs)]
        with ThreadPoolExecutor(1 if stock else parallel_tasks()) as pool:
            list(pool.map(lambda batch: network.run(batch, LOGITS), inputs))
        return len(pairs)

    return {"train": train, "answer": answer}


def torch_reader(workload: Workload, **options: bool) -> Tasks:
    from spanreader.experiments.benchmark.torch_bidaf import torch_tasks

    return torch_tasks(workload, **options)


def matrix_peak(size: int = 1920) -> Tasks:
    """Each product at hand, on large matrices, one on each core. The work is in FLOP."""
    runtime.start_keras()
    import tensorflow as tf

    from spanreader.layers import native

    matrix, cores = tf.random.normal((size, size)), runtime.usable_cores()

    def multiply(product: Callable[[Any, Any], Any]) -> float:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(lambda _: product(matrix, matrix)[0, 0].numpy(), range(2 * cores)))
        return 2 * cores * 2 * size**3

    products = {"TensorFlow": tf.matmul}
    for sixteen_bit in (False, True):
        with native.choose(sixteen_bit=sixteen_bit):
            if kernels := native.kernels():
                products[SIXTEEN_BITS if kernels.sixteen_bit else "native"] = kernels.product
    return {name: functools.partial(multiply, product) for name, product in products.items()}
