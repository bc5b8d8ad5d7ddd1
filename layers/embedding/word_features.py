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
        def count(text: Tensor, kind: int) -> Tensor:
            same = ops.equal(own[:, :, kind][:, :, None], text[:, :, kind][:, None, :])
            return ops.sum(ops.cast(same, self.compute_dtype), axis=-1, keepdims=True)

        exact, lower, stem = (ops.minimum(count(other, kind), 1) for kind in range(3))
        flags, rarity = ops.cast(own[:, :, 3:], self.compute_dtype), 1 / count(own, 1)
        return ops.concatenate([exact, lower, stem, flags, rarity, rarity * lower], axis=-1)
