"""Each case's logits, gradients and first updates, on whichever backend Keras runs.

KERAS_BACKEND=jax python -m tests.training.backend_numbers numbers.npz [CASE ...]
"""

import dataclasses
import gc
import itertools
import sys

import keras
import numpy as np
from keras import ops

from spanreader.inference.backends.keras_backend import KerasBackend
from spanreader.models.config import Config
from spanreader.models.presets import PRESETS
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.vectors.vocabulary import Vocabulary
from spanreader.training.steps.placement import choose_placement
from spanreader.training.steps.shards import make_shard
from tests.custom_parts import PARTS
from tests.helpers import BATCH, FORMS, randomize, tiny_model

LOGITS = ("start_logits", "end_logits")
NO_DROPOUT = {name: 0.0 for name in Config().to_dict() if name.endswith("dropout")}
SIZES = dict(batch_size=6, max_passage_tokens=8, max_question_tokens=4, iterations=3)
# The presets have LSTMs in one direction, summed, concatenated and from an initial state, and
# concatenated GRUs. The first two other cases have the remaining kinds of GRU.
CASES = {name: (name, {}) for name in PRESETS} | {
    "gru_sos": ("sos", dict(cell="gru", decoder="dense")),
    "gru_match_lstm": ("match_lstm", dict(cell="gru", train_embeddings=True)),
    "negatives": ("no_attention", dict(negatives=1.0, no_answer=True, span_softmax="joint")),
    "custom_parts": (
        "baseline",
        dict(parts=PARTS, optimizer="muon", weight_decay=0.1, accumulation_steps=2),
    ),
}
# These have Adam with batch norm, Adamax, AdaDelta with averaging, and Muon with AdamW.
UPDATED = ("match_lstm_stacked", "match_lstm", "bidaf", "custom_parts")


def numbers(case):
    name, changes = CASES[case]
    model = tiny_model(name, **NO_DROPOUT | SIZES | changes)
    randomize(model)
    padder = Padder(FORMS, Vocabulary(FORMS[1:]), model.config.extra_inputs)
    batch = [dataclasses.replace(x, question=x.question[: 1 + n]) for n, x in enumerate(BATCH)]
    if model.config.negatives:
        batch[1] = dataclasses.replace(batch[1], others=(batch[0].passage,), spans=())
    step = choose_placement(model.config).training_step(model)
    found = first_shard(step, batch, padder)

    if case in UPDATED:
        feed = step.feed(itertools.repeat(batch), padder)
        rate = 0.1 if model.config.optimizer == "adadelta" else 1e-3
        found["losses"] = [float(step(feed, number, rate)[0]) for number in range(3)]
        state = step.state().items()
        found |= {x: v.numpy() for x, v in state if x.startswith(("weights/", "average/"))}
    if case == "custom_parts":  # Answering pads its batches in a way of its own.
        (found["answering"],) = KerasBackend(model).run(padder.inputs(batch), ["end_logits"])
    return {f"{case}/{key}": np.array(value) for key, value in found.items()}


def first_shard(step, batch, padder):
    """Its loss, gradients and logits, from the function that the step differentiates."""
    shard = make_shard(batch, padder, 0, step.config.accumulation_steps)
    backend, real = keras.backend.backend(), shard.inputs["passage"] > 0
    if backend == "tensorflow":
        tensors = keras.tree.map_structure(ops.convert_to_tensor, shard)
        sums = step._differentiate(tensors, ops.array(0, "int64"), 1.0)
        with keras.StatelessScope():  # It keeps batch norm's moving averages as they are.
            outputs = step.model(shard.inputs, training=True)
        logits = [outputs[name] for name in LOGITS]
    else:
        report_logits(step)
        if backend == "jax":
            operands = step._operands(step._fixed_shard(batch, padder, 0), 0)
            sums = step._compile(operands).result()(*operands)
        else:
            sums = step._differentiate(shard, 0)
        logits = sums.statistics[-2:]

    names = {id(weight): name for name, weight in step.model.named_weights().items()}
    gradients = zip(step.weights, sums.gradients, strict=True)
    found = {f"gradients/{names.get(id(weight), 'vectors')}": x for weight, x in gradients}
    found |= dict(zip(LOGITS, logits, strict=True), loss=sums.loss)
    found = {key: ops.convert_to_numpy(value) for key, value in found.items()}
    # JAX fills the shard up with rows, which stand between the own passages and the negatives.
    rows = len(shard.weights)
    first_negative = len(operands[-1].weights) if backend == "jax" else rows
    kept = [*range(rows), *range(first_negative, first_negative + len(real) - rows)]
    return found | {name: found[name][kept, : real.shape[1]][real] for name in LOGITS}


def report_logits(step):
    """Has the step return its logits after its statistics, which spares JAX a second compile."""
    model, latest = step.model, []
    example_losses, differentiated, apply = (
        model.example_losses,
        step._loss_and_statistics,
        step._apply,
    )

    def noting_logits(outputs, targets):
        latest[:] = [outputs[name] for name in LOGITS]
        return example_losses(outputs, targets)

    def with_logits(*arguments):
        loss, statistics = differentiated(*arguments)
        return loss, statistics + latest

    def without_logits(parts, *arguments):
        return apply([x._replace(statistics=x.statistics[:-2]) for x in parts], *arguments)

    model.example_losses = noting_logits
    step._loss_and_statistics, step._apply = with_logits, without_logits


if __name__ == "__main__":
    gc.set_threshold(100_000)
    file, *cases = sys.argv[1:]
    np.savez(file, **{key: x for case in cases or CASES for key, x in numbers(case).items()})
