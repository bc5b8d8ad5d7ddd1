"""The bidirectional attention flow of Seo, Kembhavi, Farhadi and Hajishirzi."""

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Attended, Gated, Mixed, Shape, Tensor
from spanreader.layers.features import matmul
from spanreader.layers.masking import masked_max, masked_softmax, weighted_sum
from spanreader.layers.similarity import dot_products


@serializable
class AttentionFlow(Layer):
    """Attends from the passage to the question, and back.

        S_ij = w . [H_i; U_j; H_i * U_j]           u_i = sum_j softmax_j(S_ij) U_j
        c = sum_i softmax_i(max_j S_ij) H_i        features_i = [H_i; H_i * c; u_i; H_i * u_i]

    Padding gets no weight in either softmax, and takes no part in the maximum.
    """

    def build(self, passage_shape: Shape) -> None:
        self.kernel = self.add_weight((3, passage_shape[-1]), "glorot_uniform", name="kernel")

    def call(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Attended:
        for_passage, for_question, for_product = ops.unstack(ops.convert_to_tensor(self.kernel))
        # S_ij = H_i . (w_1 + w_3 * U_j) + w_2 . U_j, so nothing is tiled.
        similarity = dot_products(passage, for_passage + for_product * question)
        similarity += ops.sum(for_question * question, axis=-1)[:, None, :]

        weights = masked_softmax(similarity, question_mask[:, None, :])
        summary = matmul(weights, question)
        best_match = masked_max(similarity, question_mask[:, None, :])
        focus = weighted_sum(passage, masked_softmax(best_match, passage_mask))
        features = [Gated(passage, focus), Mixed(weights, question), passage * summary]
        return Attended(features, weights)
