"""The coattention of Xiong, Zhong and Socher."""

from typing import Any

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Attended, Mixed, Tensor
from spanreader.layers.features import join, matmul
from spanreader.layers.masking import masked_softmax
from spanreader.layers.sentinel import Sentinel
from spanreader.layers.similarity import dot_products


@serializable
class Coattention(Layer):
    """Summarises the passage for each question word, then both for each passage word.

        L_ij = P_i . Q_j                   C_j = sum_i softmax_i(L_ij) P_i
        A_ij = softmax_j(L_ij)             features_i = [P_i; sum_j A_ij [Q_j; C_j]]

    With `sentinel`, the sum in C also runs over one learned passage word. Padding gets no weight
    in either softmax.
    """

    def __init__(self, sentinel: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sentinel = Sentinel(name="sentinel") if sentinel else None

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Attended:
        words, word_mask = passage, passage_mask
        if self.sentinel is not None:
            words, word_mask = self.sentinel(passage, passage_mask)
        affinity = dot_products(words, question)
        over_passage = masked_softmax(ops.swapaxes(affinity, 1, 2), word_mask[:, None, :])
        summaries = matmul(over_passage, words)  # (batch, question, width)

        if self.sentinel is not None:
            affinity = affinity[:, 1:]
        weights = masked_softmax(affinity, question_mask[:, None, :])
        return Attended([passage, Mixed(weights, join([question, summaries]))], weights)
