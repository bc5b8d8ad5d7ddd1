"""The public encoder: from text, through plain Keras, to a reader."""

import keras
import numpy as np
import pytest

from spanreader import Encoder, Reader, UserError, build_model, evaluate_reader
from spanreader.models.presets import PRESETS
from spanreader.preprocessing.batches import input_shapes
from tests.helpers import SAMPLE, tiny
from tests.processes import python

ROWS = [("Where from?", "It sails from Bergen.", "Bergen"), ("When?", "At noon", "noon")]


def test_plain_fit_makes_a_reader(tmp_path):
    config = tiny("sos", hidden_size=24, batch_size=16)
    encoder = Encoder.from_data(config, SAMPLE / "train.json", SAMPLE / "vectors.txt")
    model = build_model(config, encoder.vectors)
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(encoder.dataset(SAMPLE / "train.json"), epochs=6, verbose=0)
    Reader.from_model(model, encoder).save(tmp_path / "mine.npz")
    assert evaluate_reader(Reader.load(tmp_path / "mine.npz"), SAMPLE / "dev.json")["f1"] > 90

    model.save(tmp_path / "model.keras")
    with pytest.raises(UserError, match=r"is a Keras model.*Reader\.from_model"):
        Reader.load(tmp_path / "model.keras")
    with pytest.raises(UserError, match="differ in settings or vectors"):
        Reader.from_model(model, Encoder(config, ["one"], np.zeros((3, 5))))


@pytest.mark.parametrize("name", PRESETS)
def test_texts_become_every_presets_inputs(name):
    encoder = Encoder(tiny(name), ["bergen", "noon"], np.zeros((4, 3)))
    ((inputs, spans),) = encoder.dataset(ROWS).as_numpy_iterator()
    assert inputs.keys() == input_shapes(encoder.config.extra_inputs).keys()
    assert inputs["passage"].tolist() == [[1, 3, 0, 0, 0], [1, 1, 1, 2, 1]]
    assert spans.tolist() == [[[1, 1]], [[3, 3]]]
    for key, ids in encoder.encode(row[:2] for row in reversed(ROWS)).items():
        assert ids.shape == inputs[key].shape


QUIET = f"""
import os, sys
os.environ.pop("TF_CPP_MIN_LOG_LEVEL")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # the same on every CPU
if sys.argv[2] == "imported":
    import tensorflow, keras
print("begun", file=sys.stderr, flush=True)
import spanreader
config = spanreader.preset("sos", attention="bidaf", hidden_size=4)
files = dict(train_file={str(SAMPLE / "train.json")!r}, glove={str(SAMPLE / "vectors.txt")!r})
spanreader.train_reader(config, sys.argv[1], max_steps=1, **files)
"""


@pytest.mark.parametrize("tensorflow", [pytest.param("new", marks=pytest.mark.slow), "imported"])
def test_the_library_prints_nothing_of_tensorflows(tmp_path, tensorflow):
    assert python("-c", QUIET, tmp_path, tensorflow).stderr.endswith("begun\n")
