"""The training step on TensorFlow, fed by `tf.data`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from spanreader.inference.backends.datasets import generated_dataset
from spanreader.layers import native
from spanreader.layers.contracts import Targets
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Padder, input_shapes
from spanreader.preprocessing.pairs import Pair
from spanreader.training.steps.base import Sums, TrainingStep
from spanreader.training.steps.optimizers import make_optimizer
from spanreader.training.steps.shards import Shard, make_shard

if TYPE_CHECKING:
    from spanreader.training.steps.tensorflow_placement import TensorFlowPlacement


class TensorFlowStep(TrainingStep):
    """Shards of a batch run on threads, on replicas or one after another, to the same update."""

    def __init__(self, model: SpanModel, placement: "TensorFlowPlacement") -> None:
        self.placement = placement
        super().__init__(model)
        self._signature = _shard_signature(self.config.extra_inputs)
        scalars = [tf.TensorSpec((), tf.int64), tf.TensorSpec((), tf.float32)]
        # This function is traced and optimized once, however many shards call it.
        self._shard_sums = tf.function(
            self._differentiate,
            input_signature=[self._signature, *scalars],
            autograph=False,
            experimental_attributes={"_noinline": True},
        )
        self._update = tf.function(self._take_step, autograph=False)

    def _built_optimizer(self) -> keras.optimizers.Optimizer:
        with self.placement.strategy.scope():
            optimizer = make_optimizer(self.config)
            if self.placement.float16:
                optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
            optimizer.build(self.weights)
        return optimizer

    def feed(self, batches: Iterator[list[Pair]], padder: Padder) -> Any:
        """Each worker pads only its own shards."""

        def dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            groups, count = self.placement.local_shard_numbers(context), self.placement.shards
            elements = (
                tuple(make_shard(batch, padder, number, count) for number in group)
                for batch in batches
                for group in groups
            )
            return generated_dataset(elements, (self._signature,) * len(groups[0]))

        return iter(self.placement.strategy.distribute_datasets_from_function(dataset))

    def __call__(
        self, feed: Any, step: int, rate: float, votes: Sequence[float] = ()
    ) -> tuple[float, Sequence[float]]:
        inputs = (np.array(step, np.int64), np.array(rate, np.float32), np.array(votes, np.float32))
        loss, agreed = self._update(feed, *inputs)
        return float(loss), agreed.numpy()

    def _take_step(self, feed: Any, step: tf.Tensor, rate: tf.Tensor, votes: tf.Tensor) -> Any:
        strategy = self.placement.strategy
        loss_scale = self.optimizer.scale_loss(tf.ones(()))

        def on_replica(shards: Sequence[Shard]) -> Any:
            own = self._replica_sums(shards, step, loss_scale), tf.identity(votes)
            sums, agreed = self._all_reduce(own)
            gradients, norm = sums.gradients, tf.linalg.global_norm(sums.gradients)
            if self.config.clip_norm:
                limit = self.config.clip_norm * loss_scale
                gradients, _ = tf.clip_by_global_norm(gradients, limit, norm)
            # Keras sums over the replicas once more, which this division undoes.
            if (replicas := strategy.num_replicas_in_sync) > 1:
                gradients = [gradient / replicas for gradient in gradients]
            self.optimizer.apply(gradients, self.weights)
            # With loss scaling an overflow is routine, and the optimizer skips that update.
            loss = sums.loss if self.placement.float16 else sums.loss + 0 * norm
            return loss, sums.statistics, agreed / replicas

        self.optimizer.learning_rate = rate
        results = strategy.run(on_replica, (next(feed),))
        loss, statistics, agreed = strategy.experimental_local_results(results)[0]
        for variable, value in zip(self.statistics, statistics, strict=True):
            variable.assign(value)
        self.average.update(step)
        return loss, agreed

    def _all_reduce(self, values: Any) -> Any:
        if self.placement.strategy.num_replicas_in_sync == 1:
            return values
        return tf.distribute.get_replica_context().all_reduce("sum", values)

    def _replica_sums(self, shards: Sequence[Shard], step: tf.Tensor, scale: tf.Tensor) -> Sums:
        total: list[Sums] = []
        for first in range(0, len(shards), self.placement.parallel_shards):
            # Accumulation saves memory only if each round waits for the one before.
            with tf.control_dependencies(tf.nest.flatten(total)):
                together = shards[first : first + self.placement.parallel_shards]
                parts = [self._shard_sums(shard, step, scale) for shard in together]
            total = [tf.nest.map_structure(lambda *terms: tf.add_n(terms), *total, *parts)]
        return total[0]

    def _differentiate(self, shard: Shard, step: tf.Tensor, loss_scale: tf.Tensor) -> Sums:
        # Dropout is a function of (seed, step, shard). In this scope the layers' seed generators
        # and moving averages are values, not variables, so that threads have nothing to race on.
        key = tf.stack([self.config.seed * 2**31 + tf.cast(shard.number, tf.int64), step])
        seeds = tf.random.stateless_uniform((len(self.seed_states), 2), key, 0, 2**30, tf.int32)
        states = [(v, tf.cast(seeds[index], v.dtype)) for index, v in enumerate(self.seed_states)]

        with tf.GradientTape() as tape, keras.StatelessScope(states, True) as scope:
            # Within this function TensorFlow's optimizer knows no weight's shape, and says so.
            for weight in self.model.weights:
                scope.add_update((weight, tf.ensure_shape(weight.value, weight.shape)))
            with native.choose(sixteen_bit=self.config.mixed_precision):
                loss, statistics = self._loss_and_statistics(shard, scope)
            scaled = loss * loss_scale
        # A custom layer may have a weight that it does not use, for which the tape gives None.
        gradients = [
            tf.zeros(weight.shape, weight.dtype) if found is None else tf.convert_to_tensor(found)
            for weight, found in zip(self.weights, tape.gradient(scaled, self.weights), strict=True)
        ]
        return Sums(loss, gradients, statistics)


def _shard_signature(extras: Sequence[str]) -> Shard:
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
