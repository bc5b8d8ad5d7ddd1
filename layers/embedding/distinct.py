"""Lets a batch's distinct words be encoded once each."""

import keras
from keras import ops

from spanreader.layers import portable
from spanreader.layers.contracts import Tensor


def distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """`(distinct, index)` with `distinct[index] == rows`.

    ONNX lacks the op, and other backends need static shapes: there every row counts as distinct.
    """
    if keras.backend.backend() != "tensorflow" or portable.is_tracing():
        return rows, ops.arange(ops.shape(rows)[0])
    import tensorflow as tf

    distinct, index = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    return tf.ensure_shape(distinct, [None, rows.shape[1]]), index
