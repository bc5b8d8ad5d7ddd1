"""Lets a batch's distinct words be encoded once each."""

import keras
from keras import ops

from spanreader.layers.contracts import Tensor


def distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """`(distinct, index)` with `distinct[index] == rows`.

    Other backends need static shapes, so there every row counts as distinct.
    """
    if keras.backend.backend() != "tensorflow":
        return rows, ops.arange(rows.shape[0])
    import tensorflow as tf

    distinct, index = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    return tf.ensure_shape(distinct, [None, rows.shape[1]]), index
