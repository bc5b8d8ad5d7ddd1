"""Runs an exported graph in ONNX Runtime."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime

from spanreader import runtime
from spanreader.inference.saved import SavedReader
from spanreader.models.parts import Parts
from spanreader.preprocessing.batches import Inputs

if TYPE_CHECKING:
    from spanreader.models.span_model import SpanModel


class OnnxBackend:
    def __init__(self, saved: SavedReader, threads: int | None, parts: Parts | None = None) -> None:
        self._saved, self._parts = saved, parts
        self.threads = threads or runtime.usable_cores()
        # An int8 graph scales all its rows together, so only alone is a row always read alike.
        self.batch_tokens = 1 if saved.int8_graph else 2048
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # without a pool of its own, a session survives a fork
        options.enable_mem_pattern = False  # no two calls have the same shapes
        options.log_severity_level = 4  # faults come as exceptions
        try:
            self._session = onnxruntime.InferenceSession(
                saved.graph, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # ONNX Runtime has no common class of errors
            raise ValueError(str(error)[:200]) from error

    @functools.cached_property
    def model(self) -> "SpanModel":
        return self._saved.build(self._parts)

    def run(self, inputs: Inputs, outputs: Sequence[str]) -> list[np.ndarray]:
        return list(self._session.run(outputs, {**inputs, "vectors": self._saved.vectors}))

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxBackend, (self._saved, self.threads, self._parts)
