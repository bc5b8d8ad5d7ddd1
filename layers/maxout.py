"""The maximum over a pool of linear pieces."""

from keras import ops

from spanreader.layers import native
from spanreader.layers.contracts import Tensor
from spanreader.layers.features import matmul


def maxout(inputs: Tensor, kernel: Tensor, offsets: Tensor, scores: Tensor | None = None) -> Tensor:
    """`max(inputs @ kernel + offsets)` over the pool: (batch, words, units).

    Args:
        inputs: (batch, words, width).
        kernel: (width, pool * units), or one such matrix for each row of the batch.
        offsets: (batch, pool, units), the same for every word.
        scores: `inputs @ kernel`, if the caller has it already.
    """
    if scores is None:
        scores = matmul(inputs, kernel)
    kernels = native.kernels()
    if kernels is not None:
        return kernels.maxout(inputs, kernel, scores, offsets)
    pooled = ops.reshape(scores, (*ops.shape(scores)[:2], *ops.shape(offsets)[1:]))
    return ops.max(pooled + offsets[:, None], axis=2)
