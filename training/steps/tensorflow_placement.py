"""Where a run computes on TensorFlow: its strategy, its precision and its number of shards."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import keras
import tensorflow as tf

from spanreader.errors import UserError, option
from spanreader.inference.backends.keras_backend import parallel_tasks
from spanreader.layers import native
from spanreader.models.config import Config
from spanreader.models.span_model import SpanModel
from spanreader.training.steps.base import Placement
from spanreader.training.steps.tensorflow_step import TensorFlowStep

log = logging.getLogger(__name__)

_FEWEST_ROWS = 4  # With fewer rows, a shard takes longer to pack the weights than to use them.


@dataclass(frozen=True)
class TensorFlowPlacement(Placement):
    strategy: tf.distribute.Strategy
    parallel_shards: int  # Each replica differentiates this many at the same time.
    accumulation_steps: int
    float16: bool = False

    @classmethod
    def choose(cls, config: Config, strategy: tf.distribute.Strategy | None = None) -> Self:
        strategy = strategy or tf.distribute.get_strategy()
        gpu = bool(tf.config.get_visible_devices("GPU"))
        alone = strategy.num_replicas_in_sync == 1
        threads = parallel_tasks() // (1 if alone else len(strategy.extended.worker_devices))
        rows = config.batch_size // strategy.num_replicas_in_sync
        parallel = 1 if gpu else max(1, min(threads, rows // _FEWEST_ROWS))
        return cls(strategy, parallel, config.accumulation_steps, gpu and config.mixed_precision)

    @property
    def replica_shards(self) -> int:
        return self.parallel_shards * self.accumulation_steps

    @property
    def shards(self) -> int:
        return self.replica_shards * self.strategy.num_replicas_in_sync

    @property
    def is_chief(self) -> bool:  # type: ignore[override]
        return self.strategy.cluster_resolver is None or self.strategy.extended.should_checkpoint

    def training_step(self, model: SpanModel) -> TensorFlowStep:
        return TensorFlowStep(model, self)

    def local_shard_numbers(self, context: tf.distribute.InputContext) -> list[range]:
        """For each replica of this worker, the shards that it takes from every batch."""
        local = context.num_replicas_in_sync // context.num_input_pipelines
        replicas = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)
        return [range(r * self.replica_shards, (r + 1) * self.replica_shards) for r in replicas]

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """What is built inside is mirrored on the replicas, and computes in the run's precision."""
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy("mixed_float16" if self.float16 else before)
        try:
            with self.strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(before)

    def describe(self, config: Config) -> str:
        with native.choose(sixteen_bit=config.mixed_precision):
            kernels = native.kernels()
        device = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
        path = "native kernels" if kernels else "stock Keras"
        precision = "mixed float16" if self.float16 else "float32"
        if kernels and kernels.sixteen_bit:
            precision = f"{kernels.operands} products"
        elif config.mixed_precision and not self.float16:
            log.warning(
                f"{option('mixed_precision')} needs a GPU, or the native kernels and "
                "AVX512-BF16, AVX512-VNNI, or AVX2 without AVX-512."
            )
        replicas = self.strategy.num_replicas_in_sync
        return f"{device}, {path}, {precision}, {replicas} x {self.replica_shards} shards a step"

    @contextlib.contextmanager
    def reporting_faults(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise MemoryError from error
        except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError):
            raise UserError(
                "Lost contact with another worker. Start every worker again with the same "
                "command: the run resumes from its last checkpoint."
            ) from None
