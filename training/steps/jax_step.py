"""The training step on JAX, which compiles once for each of a few fixed shapes."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, SupportsFloat

import jax
import keras
import numpy as np

from spanreader import runtime
from spanreader.layers.contracts import Targets, Tensor
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Padder, enlarged, enlarged_inputs
from spanreader.preprocessing.pairs import Pair
from spanreader.training.steps.base import Sums, TrainingStep
from spanreader.training.steps.shards import Shard, make_shard, prefetched

_PASSAGE_LENGTHS = (48, 64, 112, 152, 208, 304)  # After these comes the longest that is allowed.
_TARGET_SPANS = 8
_LOOK_AHEAD = 60  # The shapes of this many first batches are compiled side by side.


class JaxStep(TrainingStep):
    """Between updates the state is a list of arrays. The variables get it when they are read."""

    steps_between_reads = 20

    def __init__(self, model: SpanModel) -> None:
        super().__init__(model)
        self._model_variables = [*self.weights, *self.statistics]
        self._variables = self._model_variables + self.optimizer.variables + self.average.variables
        self._values: list[Tensor] | None = None
        self._frozen = [] if model.vectors.trainable else [model.vectors]
        self._compiled: dict[Any, Future[Any]] = {}
        self._compilers = ThreadPoolExecutor(runtime.usable_cores())
        self._update = jax.jit(self._updated, donate_argnums=0)

    def feed(self, batches: Iterator[list[Pair]], padder: Padder) -> Iterator[list[Shard]]:
        numbers = range(self.config.accumulation_steps)
        steps = ([self._fixed_shard(batch, padder, n) for n in numbers] for batch in batches)
        first = list(islice(steps, _LOOK_AHEAD if runtime.gpu_names() else 0))
        for shard in chain(*first):
            self._compile(self._operands(shard, 0))
        return prefetched(chain(first, steps))

    def __call__(
        self, feed: Any, step: int, rate: float, votes: Sequence[float] = ()
    ) -> tuple[SupportsFloat, Sequence[float]]:
        operands = [self._operands(shard, step) for shard in next(feed)]
        parts = [self._compile(each).result()(*each) for each in operands]
        self._values, loss = self._update(self._values, parts, np.int32(step), np.float32(rate))
        return loss, votes

    def state(self) -> dict[str, keras.Variable]:
        self._store_values()
        return super().state()

    def copy_weights_to(self, model: SpanModel) -> None:
        self._store_values()
        super().copy_weights_to(model)

    def _store_values(self) -> None:
        if self._values is not None:
            for variable, value in zip(self._variables, self._values, strict=True):
                variable.assign(value)
            self._values = None

    def _fixed_shard(self, batch: list[Pair], padder: Padder, number: int) -> Shard:
        c = self.config
        # Batch norm would count the rows that fill up a batch, so a model that has it gets none.
        fewest = 1 if self.statistics else c.batch_size
        shard = make_shard(batch, padder, number, c.accumulation_steps, fewest)
        # A fraction of a negative for each example varies by chance, but hardly ever by this much.
        spare = 2 * math.isqrt(c.batch_size) if c.negatives % 1 else 0
        usual_rows = 1 if self.statistics else int(c.batch_size * (1 + c.negatives)) + spare
        rows = _multiple(len(shard.targets.owners), usual_rows)
        lengths = [n for n in _PASSAGE_LENGTHS if n < c.max_passage_tokens]
        lengths.append(c.max_passage_tokens)
        length = shard.inputs["passage"].shape[1]
        # A decoy sentence can take a passage past the longest length.
        length = next((n for n in lengths if n >= length), _multiple(length, lengths[-1] + 64))
        question = _multiple(shard.inputs["question"].shape[1], c.max_question_tokens)
        spans, shares, owners = shard.targets
        shape = (len(spans), _multiple(spans.shape[1], _TARGET_SPANS))
        targets = Targets(
            enlarged(spans, shape, -1), enlarged(shares, shape, 0), enlarged(owners, (rows,), -1)
        )
        inputs = enlarged_inputs(shard.inputs, rows, length, question)
        return shard._replace(inputs=inputs, targets=targets)

    def _operands(self, shard: Shard, step: int) -> tuple[Any, ...]:
        if self._values is None:
            self._values = [variable.value for variable in self._variables]
        values = self._values[: len(self._model_variables)] + [x.value for x in self._frozen]
        return values, self._seeds(step, shard), shard._replace(number=None)

    def _compile(self, operands: tuple[Any, ...]) -> Future[Any]:
        shapes = tuple(array.shape for array in jax.tree.leaves(operands[-1]))
        if shapes not in self._compiled:
            # Keras traces on one thread at a time, but XLA compiles on many.
            lowered = jax.jit(self._differentiate).lower(*operands)
            self._compiled[shapes] = self._compilers.submit(lowered.compile)
        return self._compiled[shapes]

    def _differentiate(self, values: list[Tensor], seeds: Tensor, shard: Shard) -> Sums:
        variables = [*self._model_variables, *self._frozen, *self.seed_states]
        trained, others = values[: len(self.weights)], [*values[len(self.weights) :], *seeds]

        def loss_of(weights: list[Tensor]) -> Any:
            mapping = list(zip(variables, weights + others, strict=True))
            with keras.StatelessScope(mapping, collect_losses=True) as scope:
                return self._loss_and_statistics(shard, scope)

        (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(trained)
        return Sums(loss, gradients, statistics)

    def _updated(self, values: list[Tensor], parts: list[Sums], step: Tensor, rate: Tensor) -> Any:
        with keras.StatelessScope(list(zip(self._variables, values, strict=True))) as scope:
            loss = self._apply(parts, step, rate)
        return [scope.get_current_value(variable) for variable in self._variables], loss


def _multiple(number: int, unit: int) -> int:
    return unit * math.ceil(number / unit)
