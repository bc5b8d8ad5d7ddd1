"""Small parts of a user's own, in Keras's layers. Each has a weight that its `call` never uses."""

import keras
from keras import ops

from spanreader import Parts
from spanreader.layers import Attended, masked_softmax, span_loss


class WithSpareWeight(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.spare = self.add_weight((3,), "ones", name="spare")


class Encoder(WithSpareWeight):
    def __init__(self, hidden_size, dropout, **kwargs):
        super().__init__(**kwargs)
        self.convolution = keras.layers.Conv1D(hidden_size, 3, padding="same", activation="tanh")
        self.dropout = keras.layers.Dropout(dropout)

    def read(self, words, word_mask):
        return self.dropout(self.convolution(words * ops.cast(word_mask[:, :, None], words.dtype)))

    def call(self, passage, question, passage_mask, question_mask):
        return self.read(passage, passage_mask), self.read(question, question_mask)


class Attention(WithSpareWeight):
    def call(self, passage, question, passage_mask, question_mask):
        weights = masked_softmax(passage @ ops.swapaxes(question, 1, 2), question_mask[:, None, :])
        return Attended(ops.concatenate([passage, weights @ question], axis=-1), weights)


class Decoder(WithSpareWeight):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.scores = keras.layers.Dense(2, use_bias=False)

    def call(self, passage, attended, passage_mask):
        scores = self.scores(passage)
        return {"start_logits": scores[:, :, 0], "end_logits": scores[:, :, 1]}


class Loss:
    """The usual loss, and a penalty on the size of the start's logits."""

    def __init__(self, joint_length, no_answer):
        self.options = joint_length, no_answer

    def __call__(self, outputs, targets):
        start, end = outputs["start_logits"], outputs["end_logits"]
        squares = ops.sum(ops.where(outputs["passage_mask"], start, 0.0) ** 2, axis=1)
        rows = ops.shape(targets.spans)[0]
        return span_loss(start, end, targets, *self.options) + 0.01 * squares[:rows]


PARTS = Parts(Encoder, Attention, Decoder, Loss)
FLAGS = [f"--{stage}_class={__name__}:{stage.capitalize()}" for stage in PARTS.settings]
