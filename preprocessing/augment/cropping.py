"""Short stretches round the answers, on which a model learns its first lessons cheaply."""

from collections.abc import Iterable, Iterator

import numpy as np

from spanreader.preprocessing.augment.randomness import seeded
from spanreader.preprocessing.pairs import Pair

CROP_TOKENS = 48
_CLEARANCE = 10  # an answer moves off centre, but stays about this far from the edges


def cropped(
    batches: Iterable[list[Pair]], seed: int, first_step: int, tokens: int = CROP_TOKENS
) -> Iterator[list[Pair]]:
    """The crops of a given step depend on the seed alone."""
    for batch, random in seeded(batches, seed, first_step, CROP_TOKENS):
        yield [_crop(pair, tokens, random) for pair in batch]


def _crop(pair: Pair, tokens: int, random: np.random.Generator) -> Pair:
    if pair.spans:
        first, last = pair.spans[0 if pair.shares else random.integers(len(pair.spans))]
    else:
        first = last = int(random.integers(len(pair.passage)))
    jitter = tokens // 2 - _CLEARANCE
    size = max(tokens, last - first + 1 + 2 * jitter)
    start = (first + last + 1 - size) // 2 + int(random.integers(-jitter, jitter + 1))
    start = max(0, min(start, len(pair.passage) - size))
    return pair.cut(start, start + size)
