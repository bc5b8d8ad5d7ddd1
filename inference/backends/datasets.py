"""A `tf.data` set from a Python iterator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf


def generated_dataset(elements: Iterator[Any], signature: Any, count: int = -1) -> tf.data.Dataset:
    """Each pass takes the next `count` of endless `elements`, or goes on for ever.

    `from_generator` would print a line, and make the whole process hand freed memory back.
    """
    specs = tf.nest.flatten(signature)

    def take() -> list[np.ndarray]:
        arrays = zip(tf.nest.flatten(next(elements)), specs, strict=True)
        return [np.asarray(array, spec.dtype.as_numpy_dtype) for array, spec in arrays]

    def element(_: tf.Tensor) -> Any:
        tensors = tf.numpy_function(take, [], [spec.dtype for spec in specs])
        shaped = [tf.ensure_shape(x, spec.shape) for x, spec in zip(tensors, specs, strict=True)]
        return tf.nest.pack_sequence_as(signature, shaped)

    ticks = tf.data.Dataset.from_tensors(0).repeat(count)
    return ticks.map(tf.autograph.experimental.do_not_convert(element)).prefetch(4)
