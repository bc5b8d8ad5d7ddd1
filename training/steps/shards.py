"""Deals a batch into shards of padded arrays, ahead of the step that needs them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spanreader.layers.contracts import Targets
from spanreader.preprocessing.batches import Padder, owners, target_shares, target_spans
from spanreader.preprocessing.pairs import Pair

Item = TypeVar("Item")

_AHEAD = 8


class Shard(NamedTuple):
    """Some rows of a batch. Threads, replicas and accumulation each take whole shards."""

    inputs: Any
    targets: Targets
    weights: Any  # There is one for each row. Over the whole batch they add up to 1.
    number: Any


def make_shard(
    batch: list[Pair], padder: Padder, number: int, count: int, fewest: int = 1
) -> Shard:
    """Shard `number` of `count`. Rows without weight fill it up to `fewest`."""
    rows = batch[number::count]
    filler = [Pair(batch[0].passage[:1], batch[0].question[:1])] * (fewest - len(rows))
    weights = np.array([1 / len(batch)] * len(rows) + [0] * len(filler), np.float32)
    rows += filler
    targets = Targets(target_spans(rows), target_shares(rows), np.array(owners(rows), np.int32))
    return Shard(padder.inputs(rows), targets, weights, number)


def prefetched(items: Iterator[Item]) -> Iterator[Item]:
    """An endless iterator's items, which another thread makes while the device works."""
    with ThreadPoolExecutor(1) as thread:
        coming = [thread.submit(next, items) for _ in range(_AHEAD)]
        while True:
            coming.append(thread.submit(next, items))
            yield coming.pop(0).result()
