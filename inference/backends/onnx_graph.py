"""Derives an ONNX graph from a Keras model."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx

from spanreader.errors import UserError
from spanreader.inference.backends.base import LOGITS, OUTPUTS
from spanreader.layers import native, portable
from spanreader.models.span_model import SpanModel
from spanreader.preprocessing.batches import Inputs, input_shapes
from spanreader.preprocessing.vectors.vocabulary import ALPHABET

_OPSET = 18


def derive_graph(model: SpanModel, int8: bool = False) -> bytes:
    """It takes the model's inputs and the table "vectors", and gives `OUTPUTS`.

    The model is used up: its own table is unplugged.
    """
    shapes = input_shapes(model.config.extra_inputs)
    vectors, trial = model.vectors.numpy().astype(np.float16), _trial_batch(model)
    with native.choose(native=False):
        expected = model(trial)
    signature = [tf.TensorSpec(shape, tf.int32, name) for name, shape in shapes.items()]
    signature.append(tf.TensorSpec((None, vectors.shape[1]), tf.float16, "vectors"))

    def forward(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        model.embedder.vectors = lambda ids: tf.cast(tf.gather(inputs[-1], ids), tf.float32)
        with portable.tracing():
            outputs = model(dict(zip(shapes, inputs[:-1], strict=True)))
        return {name: outputs[name] for name in OUTPUTS}

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    graph, _ = tf2onnx.convert.from_function(
        tf.function(forward, autograph=False),
        signature,
        opset=_OPSET,
        custom_op_handlers={portable.OP: (_name_recurrence, [])},
    )
    _check(graph, trial | {"vectors": vectors}, [np.asarray(expected[x]) for x in LOGITS])
    return _quantized(graph) if int8 else bytes(graph.SerializeToString())


def _trial_batch(model: SpanModel) -> Inputs:
    """Two rows, of which the second is padded."""
    random, highest = np.random.default_rng(0), min(model.vectors.shape[0], ALPHABET)
    batch = {}
    for name, shape in input_shapes(model.config.extra_inputs).items():
        words = 7 if name.startswith("passage") else 5
        batch[name] = random.integers(1, highest, (2, words, *filter(None, shape)), np.int32)
        batch[name][1, 3:] = 0
    return batch


def _check(graph: onnx.ModelProto, inputs: Inputs, expected: list[np.ndarray]) -> None:
    """Compares the graph with Keras, because the converter skips operations that it lacks."""
    try:
        logits = onnxruntime.InferenceSession(graph.SerializeToString()).run(LOGITS, inputs)
        np.testing.assert_allclose(logits, expected, 1e-3, 1e-3)
    except Exception as error:  # ONNX Runtime has no common class of errors
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"The model has no faithful ONNX form ({cause}). Export it as .npz."
        ) from None


def _quantized(graph: onnx.ModelProto) -> bytes:
    """With int8 weights in its products and LSTMs. Seven bits keep AVX2's sums from overflowing."""
    from onnxruntime.quantization import quantize_dynamic

    # It transposes an LSTM's kernels in place, so a shared encoder needs a copy for each use.
    constants = {tensor.name: tensor for tensor in graph.graph.initializer}
    for node in graph.graph.node:
        for place in (1, 2) if node.op_type == "LSTM" else ():
            graph.graph.initializer.append(constants[node.input[place]])
            node.input[place] = graph.graph.initializer[-1].name = f"{node.name}/{place}"
    with tempfile.TemporaryDirectory() as folder:
        plain, result = Path(folder, "plain.onnx"), Path(folder, "int8.onnx")
        onnx.save_model(graph, plain)
        logging.disable()  # it gives advice through the root logger
        try:
            quantize_dynamic(plain, result, ["MatMul", "LSTM"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
        return result.read_bytes()


def _name_recurrence(graph: Any, node: Any, *_: Any, **__: Any) -> None:
    directions, gates, units = graph.get_shape(node.input[2])  # of the recurrent kernels
    node.type = "LSTM" if gates == 4 * units else "GRU"
    node.attr.clear()
    node.set_attr("hidden_size", units)
    node.set_attr("direction", "forward" if directions == 1 else "bidirectional")
    if node.type == "GRU":
        node.set_attr("linear_before_reset", 1)  # Keras's `reset_after`
