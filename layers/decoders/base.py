"""The contract of a decoder."""

from typing import Any

from keras import ops

from spanreader.layers.base import Layer
from spanreader.layers.contracts import Targets, Tensor
from spanreader.layers.decoders.loss import span_loss
from spanreader.layers.linear import Linear
from spanreader.layers.masking import penalty

Logits = dict[str, Tensor]


class Decoder(Layer):
    """Scores spans, and knows its own loss.

    `call(passage, attended, passage_mask)` takes the modelling layers' output and the attention's
    features. It returns at least "start_logits" and "end_logits": `(batch, words)`, float32, and
    hugely negative on padding. The span from word i to word j scores `start[i] + end[j]`.
    """

    reads_question = False  # If it is true, `call` also takes the encoded question and its mask.

    def loss(self, logits: Logits, targets: Targets | Tensor, *options: Any) -> Tensor:
        """One value for each row. The targets and options are `span_loss`'s."""
        return span_loss(logits["start_logits"], logits["end_logits"], targets, *options)


def head(name: str) -> Linear:
    """One score for each word. A bias would cancel in the softmax, so there is none."""
    return Linear(1, use_bias=False, name=name)


def word_logits(scores: Tensor, passage_mask: Tensor) -> Tensor:
    """(batch, words, 1) -> masked (batch, words)"""
    return ops.cast(ops.squeeze(scores, -1), "float32") + penalty(passage_mask, "float32")


def boundary_logits(start_scores: Tensor, end_scores: Tensor, passage_mask: Tensor) -> Logits:
    return {
        "start_logits": word_logits(start_scores, passage_mask),
        "end_logits": word_logits(end_scores, passage_mask),
    }
