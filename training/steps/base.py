"""What the training step is on every backend: its state, and where it computes."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, SupportsFloat

import keras
import numpy as np
from keras import ops

from spanreader import runtime
from spanreader.errors import option
from spanreader.layers import fused
from spanreader.layers.contracts import Tensor
from spanreader.models.config import Config
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.pairs import Pair
from spanreader.training.steps.optimizers import WeightAverage, make_optimizer, optimizer_state
from spanreader.training.steps.shards import Shard

log = logging.getLogger(__name__)


class Sums(NamedTuple):
    """One shard's share of each total."""

    loss: Any
    gradients: Any
    statistics: Any  # These are batch norm's next moving averages.


class Placement:
    """One device, which takes the shards of a batch one after another."""

    is_chief = True

    def __init__(self, step_class: type["TrainingStep"]) -> None:
        self._step_class = step_class

    def training_step(self, model: SpanModel) -> "TrainingStep":
        return self._step_class(model)

    def scope(self) -> contextlib.AbstractContextManager[None]:
        """The model to be trained is built within this."""
        return contextlib.nullcontext()

    def reporting_faults(self) -> contextlib.AbstractContextManager[None]:
        """Within this, the backend's own error for a full device becomes a `MemoryError`."""
        return _as_memory_error()

    def describe(self, config: Config) -> str:
        if config.mixed_precision:
            log.warning("%s has an effect on TensorFlow only.", option("mixed_precision"))
        device = "GPU" if runtime.gpu_names() else "CPU"
        path = "fused recurrences" if fused.recurrences() else "stock Keras"
        shards = f"1 x {config.accumulation_steps} shards a step"
        return f"{device}, {keras.backend.backend()}, {path}, float32, {shards}"


@contextlib.contextmanager
def _as_memory_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # JAX and PyTorch tell the cause only in their messages.
        if "out of memory" in str(error).lower() or "can't allocate memory" in str(error):
            raise MemoryError from error
        raise


class TrainingStep:
    """Sums the gradients of a batch's shards, clips them by their global norm, and applies them."""

    steps_between_reads = 1  # Reading a loss waits for the device, so a step may ask for fewer.

    def __init__(self, model: SpanModel) -> None:
        self.model, self.config = model, model.config
        self.weights = model.trainable_weights
        self.statistics = [w for w in model.non_trainable_weights if w is not model.vectors]
        stored = set(map(id, model.weights))
        self.seed_states = [v for v in model.non_trainable_variables if id(v) not in stored]
        self.optimizer = self._built_optimizer()
        decay = self.config.weight_average
        self.average = WeightAverage(self.weights if decay else [], decay)

    def feed(self, batches: Iterator[list[Pair]], padder: Padder) -> Any:
        """An iterator for `__call__`, which prepares batches ahead."""
        raise NotImplementedError

    def __call__(
        self, feed: Any, step: int, rate: float, votes: Sequence[float] = ()
    ) -> tuple[SupportsFloat, Sequence[float]]:
        """Makes one update.

        Returns the batch's loss, which is not finite if the update was not, and the mean over the
        workers of their `votes`: with those, all workers decide alike when to stop.
        """
        raise NotImplementedError

    def state(self) -> dict[str, keras.Variable]:
        """Every variable that a checkpoint must hold, by name."""
        names = {id(weight): name for name, weight in self.model.named_weights().items()}
        names[id(self.model.vectors)] = "vectors"
        averages = zip(self.average.weights, self.average.variables, strict=True)
        return {
            **{f"weights/{names[id(w)]}": w for w in [*self.weights, *self.statistics]},
            **{f"average/{names[id(weight)]}": average for weight, average in averages},
            **optimizer_state(self.optimizer, {names[id(w)]: w for w in self.weights}),
        }

    def copy_weights_to(self, model: SpanModel) -> None:
        """Gives a twin of the model the weights to be scored: the averaged ones, if any."""
        sources = [*(self.average.variables or self.weights), *self.statistics]
        frozen = [w for w in model.non_trainable_weights if w is not model.vectors]
        for target, source in zip([*model.trainable_weights, *frozen], sources, strict=True):
            target.assign(source.numpy())

    def _built_optimizer(self) -> keras.optimizers.Optimizer:
        optimizer = make_optimizer(self.config)
        optimizer.build(self.weights)
        return optimizer

    def _seeds(self, step: int, shard: Shard) -> np.ndarray:
        """Dropout depends on the seed, step and shard alone, so that a resume repeats it."""
        random = np.random.default_rng([self.config.seed, step, shard.number])
        return random.integers(2**30, size=(len(self.seed_states), 2), dtype=np.int32)

    def _loss_and_statistics(self, shard: Shard, scope: keras.StatelessScope) -> Any:
        """The shard's share of both. `scope` is open, and collects batch norm's updates."""
        outputs, share = self.model(shard.inputs, training=True), ops.sum(shard.weights)
        loss = ops.sum(shard.weights * self.model.example_losses(outputs, shard.targets))
        loss += share * sum(self.model.losses)
        return loss, [share * scope.get_current_value(v) for v in self.statistics]

    def _apply(self, parts: Sequence[Sums], step: Tensor, rate: Tensor) -> Tensor:
        """The update on one device. Returns the loss."""
        sums = keras.tree.map_structure(lambda first, *rest: sum(rest, first), *parts)
        gradients = sums.gradients
        norm = ops.sqrt(sum(ops.sum(gradient * gradient) for gradient in gradients))
        if limit := self.config.clip_norm:
            scale = limit / ops.maximum(norm, limit)
            gradients = [scale * gradient for gradient in gradients]
        self.optimizer.learning_rate = rate
        self.optimizer.apply(gradients, self.weights)
        for variable, value in zip(self.statistics, sums.statistics, strict=True):
            variable.assign(value)
        self.average.update(step)
        return sums.loss + 0 * norm
