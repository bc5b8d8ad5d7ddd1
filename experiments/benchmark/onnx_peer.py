"""The peer at its fastest: exported to ONNX Runtime, with fused layers and int8 weights."""

import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from spanreader import runtime
from spanreader.inference.backends.base import LOGITS
from spanreader.training.hub_reader import HubReader

_INPUTS = ("input_ids", "attention_mask")


class OnnxHubReader(HubReader):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        logging.disable(logging.WARNING)  # this is a contender's own process
        warnings.simplefilter("ignore")
        self.model.set_attn_implementation("eager")
        example = self.tokenizer(["a", "a b c"], padding=True, return_tensors="pt")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = runtime.usable_cores()
        with tempfile.TemporaryDirectory() as folder:
            plain, int8 = str(Path(folder, "plain.onnx")), str(Path(folder, "int8.onnx"))
            torch.onnx.export(
                self.model,
                tuple(example[name] for name in _INPUTS),
                plain,
                input_names=_INPUTS,
                output_names=LOGITS,
                dynamic_axes={name: {0: "batch", 1: "pieces"} for name in (*_INPUTS, *LOGITS)},
                dynamo=False,
            )
            optimize_model(plain, "bert", opt_level=0).save_model_to_file(plain)
            floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            products = ["MatMul", "Attention"]
            quantize_dynamic(plain, int8, products, True, True, extra_options=floats)
            self.session = onnxruntime.InferenceSession(int8, options, ["CPUExecutionProvider"])

    def logits(self, batch: dict[str, np.ndarray]) -> Sequence[np.ndarray]:
        kinds = {x.name: x.type.removeprefix("tensor(")[:-1] for x in self.session.get_inputs()}
        return list(self.session.run(LOGITS, {x: batch[x].astype(kinds[x]) for x in kinds}))
