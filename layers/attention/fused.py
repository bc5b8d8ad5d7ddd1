"""The fast reader's attention."""

from typing import Any

from keras import ops

from spanreader.layers.affinity import Affinity
from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Attended, Mixed, Tensor
from spanreader.layers.features import join, matmul
from spanreader.layers.masking import masked_softmax
from spanreader.layers.pooling import Pooling


@serializable
class FusedAttention(Layer):
    """Compares words by their encodings and their vectors at once.

        A_i = sum_j softmax_j(Affinity([H_i; e_i], [U_j; e_j])) U_j
        features_i = [H_i; H_i * A_i; A_i; Pooling(U)]

    Padded question words get no weight.
    """

    reads_vectors = True

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.affinity = Affinity(units, name="affinity")
        self.pooling = Pooling(name="pooling")

    def call(
        self,
        passage: Tensor,
        question: Tensor,
        passage_mask: Tensor,
        question_mask: Tensor,
        passage_vectors: Tensor,
        question_vectors: Tensor,
    ) -> Attended:
        affinity = self.affinity([passage, passage_vectors], [question, question_vectors])
        weights = masked_softmax(affinity, question_mask[:, None, :])
        # Each row of weights sums to 1, so mixing copies of the pooled question gives it back.
        pooled = self.pooling(question, question_mask)[:, None, :] + ops.zeros_like(question)
        summaries = Mixed(weights, join([question, pooled]))
        return Attended([passage, passage * matmul(weights, question), summaries], weights)
