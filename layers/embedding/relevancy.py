"""MPCM's filter layer."""

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Tensor
from spanreader.layers.masking import masked_max
from spanreader.layers.similarity import cosines


@serializable
class RelevancyFilter(Layer):
    """Scales each passage word by its best cosine with a question word: `p_i max_j cos(p_i, q_j)`.

    Padded question words take no part.
    """

    def call(self, passage: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        relevancy = masked_max(cosines(passage, question), question_mask[:, None, :])
        return passage * relevancy[:, :, None]
