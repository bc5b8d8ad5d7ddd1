"""Comparing every passage word with every question word."""

import keras
from keras import ops

from spanreader.layers.contracts import Tensor
from spanreader.layers.features import matmul


def dot_products(passage: Tensor, question: Tensor) -> Tensor:
    """(batch, passage, width) and (batch, question, width) -> (batch, passage, question)"""
    return matmul(passage, ops.swapaxes(question, 1, 2))


def inverse_norm(squared_norm: Tensor) -> Tensor:
    """Floored, because padding and unknown words are zero vectors, where the gradient is NaN."""
    floor = 1e-3 if keras.backend.standardize_dtype(squared_norm.dtype) == "float16" else 1e-8
    return ops.rsqrt(ops.maximum(squared_norm, floor))


def cosines(passage: Tensor, question: Tensor) -> Tensor:
    """Like `dot_products`. A zero vector has cosine 0 with everything."""
    passage_scale = inverse_norm(ops.sum(ops.square(passage), axis=-1, keepdims=True))
    question_scale = inverse_norm(ops.sum(ops.square(question), axis=-1, keepdims=True))
    return dot_products(passage, question * question_scale) * passage_scale
