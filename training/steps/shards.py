"""The prefetched `tf.data` pipeline, which deals each batch into shards."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from spanreader.inference.backends.datasets import generated_dataset
from spanreader.layers.contracts import Targets
from spanreader.preprocessing.batches import (
    Padder,
    input_shapes,
    owners,
    target_shares,
    target_spans,
)
from spanreader.preprocessing.pairs import Pair


class Shard(NamedTuple):
    """Some rows of a batch. Threads, replicas and accumulation each take whole shards."""

    inputs: Any
    targets: Targets
    weights: Any  # for each row; over the whole batch they add up to 1
    number: Any


def sharded_dataset(
    batches: Iterator[list[Pair]], padder: Padder, groups: Sequence[range], shard_count: int
) -> tf.data.Dataset:
    """For each batch, one tuple of shards for each group of shard numbers."""

    def shard(batch: list[Pair], number: int) -> Shard:
        rows = batch[number::shard_count]
        weights = np.full(len(rows) or 1, len(rows) and 1 / len(batch), np.float32)
        rows = rows or batch[:1]  # an epoch's last batch may not go round: a row without weight
        targets = Targets(target_spans(rows), target_shares(rows), np.array(owners(rows)))
        return Shard(padder.inputs(rows), targets, weights, number)

    def elements() -> Iterator[tuple[Shard, ...]]:
        for batch in batches:
            for group in groups:
                yield tuple(shard(batch, number) for number in group)

    signature = (shard_signature(list(padder.extras)),) * len(groups[0])
    return generated_dataset(elements(), signature)


def shard_signature(extras: Sequence[str]) -> Shard:
    return Shard(
        {name: tf.TensorSpec(shape, tf.int32) for name, shape in input_shapes(extras).items()},
        Targets(
            tf.TensorSpec((None, None, 2), tf.int32),
            tf.TensorSpec((None, None), tf.float32),
            tf.TensorSpec((None,), tf.int32),
        ),
        tf.TensorSpec((None,), tf.float32),
        tf.TensorSpec((), tf.int32),
    )
