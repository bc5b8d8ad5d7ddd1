"""The fast reader's pointer."""

from typing import Any

from keras import ops

from spanreader.layers.base import serializable
from spanreader.layers.contracts import Features, Shape, Tensor
from spanreader.layers.decoders.base import Decoder, Logits, boundary_logits, word_logits
from spanreader.layers.features import join, matmul, width
from spanreader.layers.linear import Linear
from spanreader.layers.masking import weighted_sum
from spanreader.layers.pooling import Pooling

_DAMPING = 0.3  # It keeps the first logits small.


@serializable
class ConditionedPointer(Decoder):
    """The question chooses the direction in which each word is scored. With `q = 0.3 Pooling(U)`:

    start_i = O_i . (W_s q + b_s)
    end_i = O_i . (W_e [q; 0.3 sum_i softmax(start)_i O_i] + b_e)
    """

    reads_question = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pooling = Pooling(name="pooling")

    def build(self, passage_shape: Shape) -> None:
        self.start, self.end = (
            Linear(width(passage_shape), dtype=self.dtype_policy, name=name)
            for name in ("start", "end")
        )

    def call(
        self,
        passage: Features,
        attended: Features,
        passage_mask: Tensor,
        question: Tensor,
        question_mask: Tensor,
        training: bool = False,
    ) -> Logits:
        words, asked = join(passage), self.pooling(question, question_mask)
        start = matmul(words, self.start(_DAMPING * asked)[:, :, None])
        probabilities = ops.cast(ops.softmax(word_logits(start, passage_mask)), words.dtype)
        begun = join([asked, weighted_sum(words, probabilities)])
        end = matmul(words, self.end(_DAMPING * begun)[:, :, None])
        return boundary_logits(start, end, passage_mask)
