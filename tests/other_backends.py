"""Holds every preset on another Keras backend, and so on its GPU, to TensorFlow's numbers.

python -m tests.other_backends reference.npz                      # with TensorFlow: write them
KERAS_BACKEND=jax python -m tests.other_backends reference.npz    # compare; or name some presets
"""

import sys

import keras
import numpy as np

from spanreader.models.config import Config
from spanreader.models.presets import PRESETS
from tests.helpers import SPANS, assert_close, ragged_inputs, randomize, tiny_model

LOGITS = ("start_logits", "end_logits")


def logits(model):
    outputs = model.predict_on_batch(ragged_inputs())
    return {key: outputs[key] for key in LOGITS}


def gradients(model):
    """What one step of plain descent, at rate 1, takes from each weight."""
    before = {name: weight.numpy().copy() for name, weight in model.named_weights().items()}
    model.compile(keras.optimizers.SGD(1.0))
    model.train_on_batch(ragged_inputs(), SPANS)
    return {name: before[name] - weight.numpy() for name, weight in model.named_weights().items()}


def without_dropout(name, **changes):
    rates = {setting: 0.0 for setting in Config().to_dict() if setting.endswith("dropout")}
    return tiny_model(name, **rates | changes)


def numbers(name):
    model = without_dropout(name)
    randomize(model)
    return {f"{name}/{key}": x for key, x in (logits(model) | gradients(model)).items()}


def assert_fit_memorises(name):
    model = without_dropout(name, hidden_size=16)
    model.compile(keras.optimizers.Adam(0.02))
    model.fit(ragged_inputs(), SPANS, epochs=150, verbose=0, shuffle=False)
    found = np.stack([x.argmax(axis=1) for x in logits(model).values()], axis=1)
    assert found.tolist() == SPANS[:, 0].tolist()


def main(file, *names):
    if keras.backend.backend() == "tensorflow":
        np.savez(file, **{k: x for name in names or PRESETS for k, x in numbers(name).items()})
        return
    reference, device = np.load(file), keras.ops.ones(1).device
    for name in names or PRESETS:
        for key, found in numbers(name).items():
            assert_close(found, reference[key])
        assert_fit_memorises(name)
        print(f"{name}: logits, gradients and fit pass on {keras.backend.backend()}, {device}")


if __name__ == "__main__":
    main(*sys.argv[1:])
