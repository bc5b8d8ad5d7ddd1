"""Dot-product attention, and its bilinear form."""

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Attended, Mixed, Shape, Tensor
from spanreader.layers.features import matmul
from spanreader.layers.masking import masked_softmax
from spanreader.layers.similarity import dot_products


@serializable
class DotAttention(Layer):
    """Summarises the question once for each passage word.

        A_ij = softmax_j(P_i . Q_j)        features_i = [P_i; sum_j A_ij Q_j]

    Padded question words get no weight.
    """

    def keys(self, question: Tensor) -> Tensor:
        return question

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Attended:
        affinity = dot_products(passage, self.keys(question))
        weights = masked_softmax(affinity, question_mask[:, None, :])
        return Attended([passage, Mixed(weights, question)], weights)


@serializable
class BilinearAttention(DotAttention):
    """As `DotAttention`, with `A_ij = softmax_j(P_i . (Q_j W))`. W starts as the identity."""

    def build(self, passage_shape: Shape, question_shape: Shape) -> None:
        shape = (question_shape[-1], passage_shape[-1])
        self.kernel = self.add_weight(shape, "identity", name="kernel")

    def keys(self, question: Tensor) -> Tensor:
        return matmul(question, self.kernel)
