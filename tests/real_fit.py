"""Trains a declared experiment with Keras's own `fit`, for a GPU that has JAX and no TensorFlow.

KERAS_BACKEND=jax python -m tests.real_fit NAME train.json vectors.txt reader.npz
"""

import itertools
import sys
from pathlib import Path

import keras
import numpy as np

from spanreader import build_model, storage
from spanreader.experiments.study.declared import Study
from spanreader.inference.backends.keras_backend import KerasBackend
from spanreader.inference.network import Network
from spanreader.preprocessing.batches import target_spans
from spanreader.training.data import Sources, prepare_data
from spanreader.training.muon import Muon
from spanreader.training.schedule import learning_rate

LENGTHS = (64, 160, 320)  # JAX compiles the step anew for each shape, so passages get few


def ready_made(data, steps):
    """The batches of `train.py`, with more padding. Rows that fill a short one weigh nothing."""
    config = data.config
    crops = int(np.ceil(config.crop_until * steps))
    for batch in itertools.chain(
        itertools.islice(data.batches(0, True), crops), data.batches(crops, False)
    ):
        pairs = list(itertools.islice(itertools.cycle(batch), config.batch_size))
        longest = max(len(pair.passage) for pair in pairs)
        length = min(n for n in (*LENGTHS, config.max_passage_tokens) if n >= longest)
        inputs = data.padder.inputs(pairs)
        for name, x in inputs.items():
            size = length if name.startswith("passage") else config.max_question_tokens
            inputs[name] = np.pad(x, [(0, 0), (0, size - x.shape[1]), (0, 0)][: x.ndim])
        weights = (np.arange(len(pairs)) < len(batch)) * np.float32(len(pairs) / len(batch))
        yield inputs, target_spans(pairs), weights


def optimizer(config, steps):
    assert config.optimizer == "muon", "only the experiments that train with Muon"
    rates = np.float32([learning_rate(config, step, step / steps) for step in range(steps)])

    class Rates(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return keras.ops.take(rates, step)

    return Muon(Rates(), config.weight_decay, beta_2=config.beta2, global_clipnorm=config.clip_norm)


def main(name, train_file, glove, output, study=None):
    experiment = Study(study).declared[name]
    sources, steps = Sources(Path(train_file), Path(glove)), experiment.budget.max_steps
    data = prepare_data(experiment.config, sources, storage.cache_folder(None))
    model = build_model(data.config, data.vectors)
    model.compile(optimizer(data.config, steps))
    model.fit(ready_made(data, steps), steps_per_epoch=steps, shuffle=False)
    Network(data.encoder, KerasBackend(model)).to_saved().write(Path(output))


if __name__ == "__main__":
    main(*sys.argv[1:])
