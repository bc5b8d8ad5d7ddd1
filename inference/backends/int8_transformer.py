"""A transformer at its fastest on a CPU: in ONNX Runtime, with fused layers and int8 weights."""

import contextlib
import inspect
import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from spanreader import runtime
from spanreader.inference.backends.base import LOGITS
from spanreader.inference.backends.transformer import TransformerNetwork


class Int8Transformer(TransformerNetwork):
    session: onnxruntime.InferenceSession | None = None

    def __init__(self, name: str, threads: int | None = None) -> None:
        self._cores = threads or runtime.usable_cores()
        super().__init__(name, threads)

    def logits(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        self.session = self.session or self._exported(inputs)
        kinds = {x.name: x.type.removeprefix("tensor(")[:-1] for x in self.session.get_inputs()}
        return np.stack(self.session.run(LOGITS, {x: inputs[x].astype(kinds[x]) for x in kinds}), 1)

    def _exported(self, example: dict[str, np.ndarray]) -> onnxruntime.InferenceSession:
        self.model.set_attn_implementation("eager")
        # DistilBERT takes no token types, though its tokenizer makes them.
        names = [x for x in inspect.signature(self.model.forward).parameters if x in example]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._cores
        with _quietly(), tempfile.TemporaryDirectory() as folder:
            plain, int8 = str(Path(folder, "plain.onnx")), str(Path(folder, "int8.onnx"))
            torch.onnx.export(
                self.model.cpu().float(),
                ({name: torch.from_numpy(example[name]) for name in names},),
                plain,
                input_names=names,
                output_names=list(LOGITS),
                dynamic_axes={name: {0: "batch", 1: "pieces"} for name in (*names, *LOGITS)},
                dynamo=False,
            )
            optimize_model(plain, "bert", opt_level=0).save_model_to_file(plain)
            floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            products = ["MatMul", "Attention"]
            quantize_dynamic(plain, int8, products, True, True, extra_options=floats)
            return onnxruntime.InferenceSession(int8, options, ["CPUExecutionProvider"])


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantizer both warn of things that do not apply here."""
    root = logging.getLogger()
    handlers, disabled = root.handlers[:], root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        root.handlers[:] = handlers  # The quantizer logs through the root, which adds a handler.
