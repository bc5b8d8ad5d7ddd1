"""How much each word's surroundings have in common with the other text."""

import math
from typing import NamedTuple

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Tensor
from spanreader.layers.features import matmul
from spanreader.layers.masking import masked_max
from spanreader.layers.similarity import cosines
from spanreader.preprocessing.traits import ENDS_SENTENCE, STEM
from spanreader.preprocessing.vocabulary import PADDING, UNKNOWN

_RAREST_ROW = 100_000


class Words(NamedTuple):
    ids: Tensor
    traits: Tensor
    vectors: Tensor


@serializable
class OverlapFeatures(Layer):
    """Seven numbers for each word of a text. Words match by stem, and padding matches nothing.

    Whether the other text has the word together with the one before it, and with the one after it;
    its weight; that times its match; its best cosine with the other text; the share of the other
    text's squared weights that its sentence matches; and that share over the best sentence's.

    A weight is `log(row) / log(100,000)`, and 1 for later or unknown words: vectors files list
    frequent words first.
    """

    def call(self, own: Words, other: Words) -> Tensor:
        present = ops.not_equal(other.ids, PADDING)[:, None, :]
        same = ops.equal(own.traits[:, :, STEM][:, :, None], other.traits[:, :, STEM][:, None, :])
        same = ops.cast(ops.logical_and(same, present), self.compute_dtype)
        framed = ops.pad(same, [(0, 0), (1, 1), (1, 1)])
        pairs = [ops.max(same * x, axis=-1) for x in (framed[:, :-2, :-2], framed[:, 2:, 2:])]

        weight = self._weights(own.ids)
        nearest = masked_max(cosines(own.vectors, other.vectors), present)
        share = self._sentence_shares(own.traits, same, ops.square(self._weights(other.ids)))
        relative = share / (ops.max(share, axis=1, keepdims=True) + 1e-3)
        matched = weight * ops.max(same, axis=-1)
        return ops.stack([*pairs, weight, matched, nearest, share, relative], axis=-1)

    def _weights(self, ids: Tensor) -> Tensor:
        rows = ops.where(ops.equal(ids, UNKNOWN), _RAREST_ROW, ops.clip(ids, 1, _RAREST_ROW))
        weights = ops.log(ops.cast(rows, "float32")) / math.log(_RAREST_ROW)
        return ops.cast(weights, self.compute_dtype)

    def _sentence_shares(self, traits: Tensor, same: Tensor, weights: Tensor) -> Tensor:
        ends = traits[:, :, ENDS_SENTENCE]
        sentence = ops.cumsum(ends, axis=1) - ends
        together = ops.cast(ops.equal(sentence[:, :, None], sentence[:, None, :]), same.dtype)
        found = ops.minimum(matmul(together, same), 1)
        shares = weights / (ops.sum(weights, axis=1, keepdims=True) + 1e-3)
        return ops.sum(found * shares[:, None, :], axis=-1)
