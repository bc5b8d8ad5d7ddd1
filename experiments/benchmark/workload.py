"""The real batches that every contender is timed on."""

import copy
import itertools
from dataclasses import dataclass

import numpy as np

from spanreader.models.config import Config
from spanreader.preprocessing.batches import Padder, batches_per_epoch, training_batches
from spanreader.preprocessing.pairs import Pair
from spanreader.training.data import TrainingData


@dataclass(frozen=True)
class Workload:
    config: Config
    vectors: np.ndarray
    padder: Padder
    batches: list[list[Pair]]  # bucketed, and spread evenly over the lengths of an epoch
    random_batches: list[list[Pair]]
    times_answering: bool = True

    @classmethod
    def of(
        cls, config: Config, data: TrainingData, count: int, times_answering: bool
    ) -> "Workload":
        """`data` must have been prepared with every extra input."""
        size, pairs = config.batch_size, data.pairs
        epoch = itertools.islice(
            training_batches(pairs, size, 0), batches_per_epoch(len(pairs), size)
        )
        by_length = sorted(epoch, key=lambda batch: len(batch[-1].passage))
        batches = [by_length[int((n + 0.5) / count * len(by_length))] for n in range(count)]
        draws = np.random.default_rng(0).integers(0, len(pairs), (count, size))
        padder = copy.copy(data.padder)
        padder.extras = {name: padder.extras[name] for name in config.extra_inputs}
        random_batches = [[pairs[n] for n in row] for row in draws]
        return cls(config, data.vectors, padder, batches, random_batches, times_answering)

    @property
    def pairs(self) -> list[Pair]:
        return [pair for batch in self.batches for pair in batch]
