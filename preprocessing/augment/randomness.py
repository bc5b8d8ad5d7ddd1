"""Randomness that depends on the seed and the step alone, so that a resumed run repeats it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from spanreader.preprocessing.pairs import Pair

Seeded = Iterator[tuple[list[Pair], np.random.Generator]]


def seeded(batches: Iterable[list[Pair]], seed: int, first_step: int, salt: int) -> Seeded:
    """Each batch with a generator of its own. `salt` keeps one use apart from another."""
    for step, batch in enumerate(batches, first_step):
        yield batch, np.random.default_rng([seed, step, salt])


def some_changed(
    batches: Seeded, share: float, change: Callable[[Pair, np.random.Generator], Pair]
) -> Iterator[list[Pair]]:
    for batch, random in batches:
        yield [change(pair, random) if random.random() < share else pair for pair in batch]
