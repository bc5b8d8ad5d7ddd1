"""The one training step: sum the shards' gradients, clip by global norm, apply."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from spanreader.layers import native
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.pairs import Pair
from spanreader.training.optimizers import WeightAverage, make_optimizer, optimizer_state
from spanreader.training.steps.devices import Placement
from spanreader.training.steps.shards import Shard, shard_signature, sharded_dataset


class _Sums(NamedTuple):
    """One shard's share of each total."""

    loss: Any
    gradients: Any
    statistics: Any  # batch norm's next moving averages


class TrainingStep:
    """Shards of a batch run on threads, on replicas or one after another, to the same update."""

    def __init__(self, model: SpanModel, placement: Placement) -> None:
        self.model, self.placement, self.config = model, placement, model.config
        self.weights = model.trainable_weights
        self.statistics = [w for w in model.non_trainable_weights if w is not model.vectors]
        stored = set(map(id, model.weights))
        self.seed_states = [v for v in model.non_trainable_variables if id(v) not in stored]

        with placement.strategy.scope():
            self.optimizer = make_optimizer(self.config)
            if placement.float16:
                self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
            self.optimizer.build(self.weights)
        decay = self.config.weight_average
        self.average = WeightAverage(self.weights if decay else [], decay)

        shard = shard_signature(self.config.extra_inputs)
        scalars = [tf.TensorSpec((), tf.int64), tf.TensorSpec((), tf.float32)]
        # Traced and optimized once, however many shards call it.
        self._shard_sums = tf.function(
            self._differentiate,
            input_signature=[shard, *scalars],
            autograph=False,
            experimental_attributes={"_noinline": True},
        )
        self._update = tf.function(self._take_step, autograph=False)

    def feed(self, batches: Iterator[list[Pair]], padder: Padder) -> Any:
        """An iterator for `__call__`. Each worker pads only its own shards."""

        def dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            numbers = self.placement.local_shard_numbers(context)
            return sharded_dataset(batches, padder, numbers, self.placement.shards)

        return iter(self.placement.strategy.distribute_datasets_from_function(dataset))

    def __call__(
        self, feed: Any, step: int, rate: float, votes: Sequence[float] = ()
    ) -> tuple[float, np.ndarray]:
        """Makes one update.

        Returns the batch's loss, which is not finite if the update was not, and the mean over the
        workers of their `votes`: with those, all workers decide alike when to stop.
        """
        rate = min(rate, float(np.finfo(np.float32).max))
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

    def _replica_sums(self, shards: Sequence[Shard], step: tf.Tensor, scale: tf.Tensor) -> _Sums:
        total: list[_Sums] = []
        for first in range(0, len(shards), self.placement.parallel_shards):
            # Accumulation saves memory only if each round waits for the one before.
            with tf.control_dependencies(tf.nest.flatten(total)):
                together = shards[first : first + self.placement.parallel_shards]
                parts = [self._shard_sums(shard, step, scale) for shard in together]
            total = [tf.nest.map_structure(lambda *terms: tf.add_n(terms), *total, *parts)]
        return total[0]

    def _differentiate(self, shard: Shard, step: tf.Tensor, loss_scale: tf.Tensor) -> _Sums:
        # Dropout is a function of (seed, step, shard). In this scope the layers' seed generators
        # and moving averages are values, not variables, so that threads have nothing to race on.
        key = tf.stack([self.config.seed * 2**31 + tf.cast(shard.number, tf.int64), step])
        seeds = tf.random.stateless_uniform((len(self.seed_states), 2), key, 0, 2**30, tf.int32)
        states = [(v, tf.cast(seeds[index], v.dtype)) for index, v in enumerate(self.seed_states)]
        share = tf.reduce_sum(shard.weights)

        with tf.GradientTape() as tape, keras.StatelessScope(states, True) as scope:
            # Within this function TensorFlow's optimizer knows no weight's shape, and says so.
            for weight in self.model.weights:
                scope.add_update((weight, tf.ensure_shape(weight.value, weight.shape)))
            with native.choose(narrow=self.config.mixed_precision):
                outputs = self.model(shard.inputs, training=True)
            loss = tf.reduce_sum(shard.weights * self.model.example_losses(outputs, shard.targets))
            loss += share * sum(self.model.losses)
            scaled = loss * loss_scale
        gradients = tape.gradient(scaled, self.weights, unconnected_gradients="zero")

        statistics = [share * scope.get_current_value(v) for v in self.statistics]
        return _Sums(loss, list(map(tf.convert_to_tensor, gradients)), statistics)

    def state(self) -> dict[str, Any]:
        """Every variable that a checkpoint must hold, by name."""
        names = {id(weight): name for name, weight in self.model.named_weights().items()}
        names[id(self.model.vectors)] = "vectors"
        return {
            **{f"weights/{names[id(w)]}": w for w in [*self.weights, *self.statistics]},
            **{
                f"average/{names[id(weight)]}": average
                for weight, average in zip(
                    self.average.weights, self.average.variables, strict=True
                )
            },
            **optimizer_state(self.optimizer, {names[id(w)]: w for w in self.weights}),
        }

    def copy_weights_to(self, model: SpanModel) -> None:
        """Gives a twin of the model the weights to be scored: the averaged ones, if any."""
        sources = [*(self.average.variables or self.weights), *self.statistics]
        frozen = [w for w in model.non_trainable_weights if w is not model.vectors]
        for target, source in zip([*model.trainable_weights, *frozen], sources, strict=True):
            target.assign(source.numpy())
