"""Writes a BERT's weights as an int8 graph for ONNX Runtime, without PyTorch.

The graph reads one text at a time, so it needs no padding and no mask. That also keeps a text's
result independent of other texts, because int8 activations are scaled for a whole batch at once.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Weights use seven bits, because with eight the sums overflow on processors that lack VNNI.
_LARGEST_WEIGHT = 63
_RUNTIME_OPERATORS = "com.microsoft"


def int8_graph(config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> bytes:
    """`ids` and `types`, both (1, pieces), give `output`.

    If the weights include a classifier, `output` is its logits. Otherwise it is the mean of the
    last layer over the pieces. Weights are named as in the `transformers` library.
    """
    graph = _Graph({name.removeprefix("bert."): x for name, x in weights.items()}, config)
    hidden = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        attended = graph.self_attention(hidden, f"{layer}.attention.self")
        hidden = graph.add_and_normalize(hidden, attended, f"{layer}.attention.output")
        widened = graph.node("Gelu", graph.dense(hidden, f"{layer}.intermediate.dense"), fused=True)
        hidden = graph.add_and_normalize(hidden, widened, f"{layer}.output")
    if "classifier.weight" in weights:
        first = graph.node("Gather", hidden, np.array(0), axis=1)
        pooled = graph.node("Tanh", graph.exact_dense(first, "pooler.dense"))
        return graph.serialized(graph.exact_dense(pooled, "classifier"))
    return graph.serialized(graph.node("ReduceMean", hidden, axes=[1], keepdims=0))


class _Graph:
    """Each method adds nodes, and returns the name of its result."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: Mapping[str, Any]) -> None:
        self._weights, self._config = weights, config
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, kind: str, *inputs: str | np.ndarray, fused: bool = False, **more: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        result = f"{kind}_{len(self._nodes)}"
        domain = _RUNTIME_OPERATORS if fused else None
        self._nodes.append(helper.make_node(kind, names, [result], domain=domain, **more))
        return result

    def embeddings(self) -> str:
        words, positions, types = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        halves = self.node("Gather", words.astype(np.float16), "ids")
        length = self.node("Shape", "ids", start=1)
        position = self.node("Slice", positions, np.array([0]), length)
        return self._normalized_sum(
            self.node("Cast", halves, to=TensorProto.FLOAT),
            self.node("Add", self.node("Gather", types, "types"), position),
            "embeddings.LayerNorm",
        )

    def self_attention(self, hidden: str, name: str) -> str:
        projections = [self.dense(hidden, f"{name}.{part}") for part in ("query", "key", "value")]
        heads = self._config["num_attention_heads"]
        return self.node("MultiHeadAttention", *projections, num_heads=heads, fused=True)

    def add_and_normalize(self, hidden: str, update: str, name: str) -> str:
        projected = self.dense(update, f"{name}.dense")
        return self._normalized_sum(hidden, projected, f"{name}.LayerNorm")

    def dense(self, inputs: str, name: str) -> str:
        matrix, bias = self._weight_and_bias(name)
        scales = np.maximum(np.abs(matrix).max(1), 1e-12) / _LARGEST_WEIGHT  # one for each output
        rounded = np.round(matrix.T / scales).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", inputs, rounded, scales, "", bias, fused=True)

    def exact_dense(self, inputs: str, name: str) -> str:
        return self.node("Gemm", inputs, *self._weight_and_bias(name), transB=1)

    def serialized(self, output: str) -> bytes:
        self._nodes.append(helper.make_node("Identity", [output], ["output"]))
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "pieces"])
            for name in ("ids", "types")
        ]
        outputs = [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, "width"])]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_OPERATORS, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()

    def _normalized_sum(self, first: str, second: str, name: str) -> str:
        scale_and_shift, epsilon = self._weight_and_bias(name), self._config["layer_norm_eps"]
        total = self.node("Add", first, second)
        return self.node("LayerNormalization", total, *scale_and_shift, epsilon=epsilon)

    def _weight_and_bias(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
