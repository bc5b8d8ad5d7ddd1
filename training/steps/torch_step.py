"""The training step on PyTorch."""

from collections.abc import Iterator, Sequence
from typing import Any, SupportsFloat

import keras
import torch
from keras import ops

from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.pairs import Pair
from spanreader.training.steps.base import Sums, TrainingStep
from spanreader.training.steps.shards import Shard, make_shard, prefetched


class TorchStep(TrainingStep):
    steps_between_reads = 20

    def feed(self, batches: Iterator[list[Pair]], padder: Padder) -> Iterator[list[Shard]]:
        count = self.config.accumulation_steps
        return prefetched([make_shard(x, padder, n, count) for n in range(count)] for x in batches)

    def __call__(
        self, feed: Any, step: int, rate: float, votes: Sequence[float] = ()
    ) -> tuple[SupportsFloat, Sequence[float]]:
        parts = [self._differentiate(shard, step) for shard in next(feed)]
        with torch.no_grad():
            return self._apply(parts, step, rate), votes

    def _differentiate(self, shard: Shard, step: int) -> Sums:
        seeds = list(zip(self.seed_states, self._seeds(step, shard), strict=True))
        # Keras leaves dropout that was given no seed to PyTorch's global generator.
        torch.manual_seed(hash((self.config.seed, int(step), int(shard.number))) % 2**32)
        shard = keras.tree.map_structure(ops.convert_to_tensor, shard)
        with keras.StatelessScope(seeds, collect_losses=True) as scope:
            loss, statistics = self._loss_and_statistics(shard, scope)
        weights = [weight.value for weight in self.weights]
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        return Sums(loss.detach(), list(gradients), [each.detach() for each in statistics])
