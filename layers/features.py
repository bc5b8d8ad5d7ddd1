"""Multiplies attention's output by a matrix without building it.

Attention's output is wide, and much of it has low rank. `(A Q) W` is far cheaper as `A (Q W)`, and
`[H; H * c] W` costs half as `H (W1 + diag(c) W2)`. BiDAF's 8h tensor then never exists.
"""

from keras import ops

from spanreader.layers import native, portable
from spanreader.layers.contracts import Features, Gated, Mixed, Shape, Tensor


def blocks(features: Features) -> list[Tensor | Mixed | Gated]:
    return features if isinstance(features, list) else [features]


def width(shape: Shape) -> int:
    """The width of joined features, from the shapes that Keras passes to `build`."""
    if isinstance(shape, Mixed):
        return int(shape.values[-1])
    if isinstance(shape, Gated):
        return 2 * int(shape.words[-1])
    if isinstance(shape, list) and isinstance(shape[-1], tuple | list):
        return sum(map(width, shape))
    return int(shape[-1])


def join(features: Features) -> Tensor:
    """The features as one tensor."""
    parts = []
    for block in blocks(features):
        if isinstance(block, Mixed):
            parts.append(matmul(block.weights, block.values))
        elif isinstance(block, Gated):
            parts += [block.words, block.words * block.gate[:, None, :]]
        else:
            parts.append(block)
    return ops.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]


def matmul(left: Tensor, right: Tensor) -> Tensor:
    if portable.is_tracing():  # This is one ONNX op. Keras's would also reshape the batch twice.
        return left @ ops.convert_to_tensor(right)
    kernels = native.kernels()
    return ops.matmul(left, right) if kernels is None else kernels.product(left, right)


def project(features: Features, kernel: Tensor) -> Tensor:
    """`join(features) @ kernel`."""
    kernels = native.kernels()
    if kernels is None or not isinstance(features, list):
        return matmul(join(features), kernel)

    total, first_row = None, 0
    for block in features:
        if isinstance(block, Mixed):
            size = block.values.shape[-1]
            left = block.weights
            right = kernels.product(block.values, kernel[first_row : first_row + size])
        elif isinstance(block, Gated):
            size = 2 * block.words.shape[-1]
            plain, gated = ops.split(kernel[first_row : first_row + size], 2)
            left, right = block.words, plain + block.gate[:, :, None] * gated
        else:
            size = block.shape[-1]
            left, right = block, kernel[first_row : first_row + size]
        total = kernels.product(left, right, addend=total)
        first_row += size
    return total
