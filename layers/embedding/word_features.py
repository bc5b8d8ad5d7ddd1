"""Facts about a word that its vector does not hold."""

from keras import ops

from spanreader.layers.base import Layer, serializable
from spanreader.layers.contracts import Tensor


@serializable
class WordFeatures(Layer):
    """Eight numbers for each word of a text.

    Whether the other text has the word (exactly, in lower case, by stem); whether it is
    capitalised, starts with a digit, is four digits; one over its count in its own text, in lower
    case; and that times the lower-case match.

    Each text is `(batch, words, 6)`: three ids, for the three kinds of match, and the three flags.
    Padding has ids that no word has, so no mask is needed.
    """

    def call(self, own: Tensor, other: Tensor) -> Tensor:
        def counts(words: Tensor, text: Tensor) -> Tensor:
            """How often each of a word's ids occurs in the text."""
            ids, among = ops.expand_dims(words, -1), ops.expand_dims(ops.swapaxes(text, 1, 2), 1)
            return ops.sum(ops.cast(ops.equal(ids, among), self.compute_dtype), axis=-1)

        matches = ops.minimum(counts(own[:, :, :3], other[:, :, :3]), 1)
        rarity = 1 / counts(own[:, :, 1:2], own[:, :, 1:2])
        flags = ops.cast(own[:, :, 3:], self.compute_dtype)
        return ops.concatenate([matches, flags, rarity, rarity * matches[:, :, 1:2]], axis=-1)
