"""Each preset's logits, gradients and first updates, on whichever backend Keras runs.

KERAS_BACKEND=jax python -m tests.training.backend_numbers numbers.npz [PRESET ...]
"""

import dataclasses
import itertools
import sys

import numpy as np

from spanreader import runtime
from spanreader.models.config import Config
from spanreader.models.presets import PRESETS
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.vectors.vocabulary import Vocabulary
from tests.helpers import BATCH, FORMS, randomize, tiny_model

LOGITS = ("start_logits", "end_logits")
NO_DROPOUT = {name: 0.0 for name in Config().to_dict() if name.endswith("dropout")}
CASES = {name: (name, {}) for name in PRESETS} | {
    "gru_match_lstm": ("match_lstm", dict(cell="gru", train_embeddings=True)),
    "real_use": ("fast_reader", dict(negatives=1.0, no_answer=True, accumulation_steps=2)),
}


def numbers(case):
    from spanreader.inference.backends.keras_backend import KerasBackend
    from spanreader.training.steps.placement import choose_placement

    name, changes = CASES[case]
    sizes = dict(batch_size=6, max_passage_tokens=8, max_question_tokens=4, iterations=3)
    model = tiny_model(name, **NO_DROPOUT | sizes | changes)
    randomize(model)
    padder = Padder(FORMS, Vocabulary(FORMS[1:]), model.config.extra_inputs)
    batch = [dataclasses.replace(x, question=x.question[: 1 + n]) for n, x in enumerate(BATCH)]
    found = dict(zip(LOGITS, KerasBackend(model).run(padder.inputs(batch), LOGITS), strict=True))
    if model.config.negatives:
        batch[1] = dataclasses.replace(batch[1], others=(batch[0].passage,), spans=())

    step = choose_placement(model.config).training_step(model)
    feed = step.feed(itertools.repeat(batch), padder)
    found["loss"] = float(step(feed, 0, 0.0)[0])
    # After an update at rate 0, a weight's first moment is a function of its gradient alone.
    found |= {x: np.array(v.numpy()) for x, v in step.state().items() if x.startswith("first/")}
    for number in (1, 2, 3):
        step(feed, number, 0.1 if model.config.optimizer == "adadelta" else 1e-3)
    state = step.state().items()
    found |= {x: np.array(v.numpy()) for x, v in state if x.startswith(("weights/", "average/"))}
    return {f"{case}/{key}": value for key, value in found.items()}


if __name__ == "__main__":
    runtime.load_keras("This check")
    file, *cases = sys.argv[1:]
    np.savez(file, **{key: x for case in cases or CASES for key, x in numbers(case).items()})
