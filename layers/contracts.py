"""What the stages of a reader hand to each other.

Sequences are `(batch, words, width)`, padded on the right. Masks are boolean `(batch, words)`, true
on real words, and always explicit arguments. What a layer returns on padding means nothing.
"""

from typing import Any, NamedTuple

Tensor = Any  # of whichever Keras backend is in use
Shape = Any  # a tuple of sizes, or a structure of them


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

    features: Features  # for each passage word
    weights: Tensor  # (batch, passage, question)
