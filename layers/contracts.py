"""What the stages of a reader hand to each other.

Sequences are `(batch, words, width)`, padded on the right. Masks are boolean `(batch, words)`, true
on real words, and always explicit arguments. What a layer returns on padding means nothing.
"""

from typing import Any, NamedTuple

Tensor = Any  # It belongs to whichever Keras backend is in use.
Shape = Any  # It is a tuple of sizes, or a structure of such tuples.


class Mixed(NamedTuple):
    """Stands for `weights @ values`."""

    weights: Tensor  # (batch, passage, question)
    values: Tensor  # (batch, question, width)


class Gated(NamedTuple):
    """Stands for `[words; words * gate]`."""

    words: Tensor  # (batch, passage, width)
    gate: Tensor  # (batch, width)


# A list stands for the concatenation of its blocks. See `features.py` for why it is left unbuilt.
Features = Tensor | list[Tensor | Mixed | Gated]


class Attended(NamedTuple):
    """What every attention returns."""

    features: Features  # These have a vector for each passage word.
    weights: Tensor  # (batch, passage, question)


class Targets(NamedTuple):
    """What a batch should answer. Each row has one passage, and any others come after all those."""

    spans: Tensor  # (rows, count, 2): first and last word, in the row's own passage; -1 pads
    shares: Tensor = None  # (rows, count), adding up to 1 or, for no answer, 0. Unset: equal
    owners: Tensor = None  # (passages,): the row whose softmax each passage joins
