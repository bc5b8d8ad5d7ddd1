"""Short stretches round the answers, on which a model learns its first lessons cheaply."""

from collections.abc import Iterable, Iterator

import numpy as np

from spanreader.preprocessing.pairs import Pair

CROP_TOKENS = 48
_JITTER = 14  # tokens off centre, so that position does not give the answer away


def cropped(batches: Iterable[list[Pair]], seed: int, first_step: int) -> Iterator[list[Pair]]:
    """The crops of a given step depend on the seed alone."""
    for step, batch in enumerate(batches, first_step):
        random = np.random.default_rng([seed, step, CROP_TOKENS])
        yield [_crop(pair, random) for pair in batch]


def _crop(pair: Pair, random: np.random.Generator) -> Pair:
    first, last = pair.spans[random.integers(len(pair.spans))]
    size = max(CROP_TOKENS, last - first + 1 + 2 * _JITTER)
    start = (first + last + 1 - size) // 2 + int(random.integers(-_JITTER, _JITTER + 1))
    start = max(0, min(start, len(pair.passage) - size))
    spans = [(a - start, b - start) for a, b in pair.spans if start <= a and b < start + size]
    return Pair(pair.passage[start : start + size], pair.question, tuple(spans))
