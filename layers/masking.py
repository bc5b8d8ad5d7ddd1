"""Operations over words that ignore padding."""

import keras
from keras import ops

from spanreader.layers.contracts import Tensor


def lengths(mask: Tensor) -> Tensor:
    return ops.sum(ops.cast(mask, "int32"), axis=1)


def penalty(mask: Tensor, dtype: str) -> Tensor:
    """0 on words; on padding, low enough to lose every softmax and yet finite."""
    lowest = -3e4 if keras.backend.standardize_dtype(dtype) == "float16" else -1e9
    return ops.cast(ops.logical_not(mask), dtype) * lowest


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis. The mask broadcasts against the scores."""
    return ops.softmax(scores + penalty(mask, scores.dtype))


def masked_max(scores: Tensor, mask: Tensor) -> Tensor:
    return ops.max(scores + penalty(mask, scores.dtype), axis=-1)


def pick(sequence: Tensor, positions: Tensor) -> Tensor:
    """`sequence[b, positions[b]]` for each row b."""
    chosen = ops.one_hot(positions, ops.shape(sequence)[1], dtype=sequence.dtype)
    return weighted_sum(sequence, chosen)


def weighted_sum(sequence: Tensor, weights: Tensor) -> Tensor:
    """(batch, words, width) and (batch, words) -> (batch, width)"""
    return ops.matmul(weights[:, None, :], sequence)[:, 0]


def final_states(states: Tensor, mask: Tensor, directions: int) -> list[Tensor]:
    """Where each direction ends: the forward one on the last word, the backward on the first."""
    forward, *backward = ops.split(states, directions, axis=-1)
    return [pick(forward, lengths(mask) - 1), *(half[:, 0] for half in backward)]
