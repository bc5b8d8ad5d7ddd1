"""The matching layer of Wang, Mi, Hamza and Florian, with and without perspectives."""

from typing import Any

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Attended, Shape, Tensor
from spanreader.layers.features import join, matmul
from spanreader.layers.masking import final_states, penalty
from spanreader.layers.maxout import maxout
from spanreader.layers.similarity import cosines, dot_products, inverse_norm


@serializable
class CosineMatching(Layer):
    """Three cosines for each passage word and direction, and no weights to train.

        features_i = [cos(P_i, final Q); max_j cos(P_i, Q_j); mean_j cos(P_i, Q_j)]

    `directions` says how many directions are concatenated in the states. Padded question words
    take no part. The returned "weights" are the plain cosines of whole states, 0 on padding.
    """

    def __init__(self, directions: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.directions = directions

    def perspectives(self, width: int) -> Tensor:
        """(directions, 3 matchings, perspectives, width)"""
        return ops.ones((self.directions, 3, 1, width), self.compute_dtype)

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Attended:
        passages = ops.split(passage, self.directions, axis=-1)
        questions = ops.split(question, self.directions, axis=-1)
        finals = final_states(question, question_mask, self.directions)
        squares = ops.square(self.perspectives(passages[0].shape[-1]))
        matches = [
            _match(passages[index], questions[index], finals[index], question_mask, squares[index])
            for index in range(self.directions)
        ]
        present = ops.cast(question_mask, passage.dtype)[:, None, :]
        return Attended(join(matches), cosines(passage, question) * present)


@serializable
class MultiPerspectiveMatching(CosineMatching):
    """As `CosineMatching`, where perspective k compares by `cos(W_k * x, W_k * y)`.

    Each matching of each direction has its own W.
    """

    def __init__(self, perspectives: int = 50, directions: int = 2, **kwargs: Any) -> None:
        super().__init__(directions, **kwargs)
        self.count = perspectives

    def build(self, passage_shape: Shape) -> None:
        shape = (self.directions, 3, self.count, passage_shape[-1] // self.directions)
        self.kernel = self.add_weight(shape, "random_normal", name="kernel")

    def perspectives(self, width: int) -> Tensor:
        return self.kernel


def _match(
    passage: Tensor, question: Tensor, final: Tensor, question_mask: Tensor, squares: Tensor
) -> Tensor:
    """Uses `cos(W * x, W * y) = x . (W^2 * y / |W * y|) / |W * x|`.

    The bracket needs the short question alone, and the last factor is the same for every question
    word. So no tensor of passage x question x perspectives x width is built.
    """
    batch, _, width = ops.shape(question)
    count = squares.shape[1]

    def probes(states: Tensor, square: Tensor) -> Tensor:  # (batch, words, perspectives, width)
        scale = inverse_norm(matmul(ops.square(states), ops.transpose(square)))
        return states[:, :, None, :] * square * scale[..., None]

    full = dot_products(passage, probes(final[:, None], squares[0])[:, 0])

    each_word = ops.reshape(probes(question, squares[1]), (batch, -1, width))
    absent = penalty(question_mask, passage.dtype)[:, :, None] + ops.zeros((count,), passage.dtype)
    best = maxout(passage, ops.swapaxes(each_word, 1, 2), absent)

    share = ops.cast(question_mask, passage.dtype)
    share /= ops.sum(share, axis=1, keepdims=True)
    scale = inverse_norm(matmul(ops.square(question), ops.transpose(squares[2])))
    mean_probe = matmul(ops.swapaxes(scale * share[:, :, None], 1, 2), question) * squares[2]
    mean = dot_products(passage, mean_probe)

    all_squares = ops.transpose(ops.reshape(squares, (3 * count, width)))
    return join([full, best, mean]) * inverse_norm(matmul(ops.square(passage), all_squares))
