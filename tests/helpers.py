"""Small models, ragged batches and data files for the tests."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from spanreader import Encoder, Reader, build_model, preset, storage, train_reader
from spanreader.preprocessing.batches import Padder
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.vectors.vocabulary import WORD_LENGTH, Vocabulary

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "sample"
SAMPLE_FLAGS = [f"--train_file={SAMPLE / 'train.json'}", f"--glove={SAMPLE / 'vectors.txt'}"]
WORDS = 40


def native_kernels():
    """Where there is a compiler and no GPU, kernels that do not build are a failure."""
    import tensorflow as tf

    from spanreader.layers import native

    if tf.config.get_visible_devices("GPU") or not shutil.which("c++"):
        pytest.skip("the native kernels need a C++ compiler and no GPU")
    assert native.kernels() is not None, "the native kernels failed to build"
    return native.kernels()


def tiny(name, **changes):
    sizes = dict(hidden_size=7, spelling_size=5, character_size=3, perspectives=4, maxout_pool=3)
    return preset(name, **sizes | changes)


def tiny_model(name, width=9, attention_layer=None, parts=None, **changes):
    vectors = np.random.default_rng(1).normal(size=(WORDS, width))
    vectors[:2] = 0
    config = tiny(name, **changes | (parts.settings if parts else {}))
    return build_model(config, vectors, attention_layer, parts=parts)


def tiny_reader(name, **changes):
    """With random weights, and the words w0, w1 and so on."""
    model = tiny_model(name, **changes)
    randomize(model)
    words = [f"w{n}" for n in range(WORDS - 2)]
    return Reader.from_model(model, Encoder(model.config, words, model.vectors.numpy()))


def ragged_inputs(passages=(9, 4, 1, 6), questions=(3, 5, 2, 1), seed=0):
    """Model inputs for rows of these lengths. Some words are unknown, and so zero vectors."""
    random = np.random.default_rng(seed)
    spellings = random.integers(1, 256, (WORDS, WORD_LENGTH))
    spellings *= np.arange(WORD_LENGTH) < random.integers(1, WORD_LENGTH + 1, (WORDS, 1))
    spellings[0] = 0
    numbers = np.arange(WORDS)
    kinds = [
        numbers,
        (numbers + 1) // 2,
        (numbers + 3) // 4,
        *(numbers % n == 1 for n in (2, 3, 5)),
    ]
    traits, inputs = np.stack(kinds, axis=1), {}
    for text, lengths in (("passage", passages), ("question", questions)):
        ids = random.integers(1, WORDS, (len(lengths), max(lengths)))
        ids[0, 0] = 1
        inputs[text] = (ids * mask_of(lengths)).astype("int32")
        inputs[f"{text}_characters"] = spellings[inputs[text]].astype("int32")
        inputs[f"{text}_traits"] = traits[inputs[text]].astype("int32")
    return inputs


SPANS = np.array([[[5, 7]], [[0, 3]], [[0, 0]], [[2, 2]]], "int32")  # fit `ragged_inputs()`


FORMS = ["", *(f"w{n}" for n in range(WORDS - 2))]
PADDER = Padder(FORMS, Vocabulary(FORMS[1:]))
_RANDOM = np.random.default_rng(0)
BATCH = [
    Pair(_RANDOM.integers(1, 30, n), _RANDOM.integers(1, 30, 3), ((1, 2),)) for n in range(3, 8)
]


def mask_of(lengths):
    return np.arange(max(lengths)) < np.array(lengths)[:, None]


def ragged(lengths, width, seed=0):
    """Random sequences and their mask. The padding holds large junk, which must not matter."""
    mask = mask_of(lengths)
    values = np.random.default_rng(seed).normal(size=(*mask.shape, width))
    return np.where(mask[:, :, None], values, 7 * values).astype("float32"), mask


def randomize(layer, scale=0.5):
    """Biases too, which start at zero and would hide a mistake."""
    random = np.random.default_rng(5)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(0, scale, weight.shape))


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(np.asarray(actual), expected, atol=tolerance, rtol=tolerance)


def train_sample(config, folder, **options):
    files = dict(train_file=SAMPLE / "train.json", glove=SAMPLE / "vectors.txt", evaluations=1)
    return train_reader(config, folder, **files | options)


def checkpoint(folder):
    return storage.read_archive(folder / "checkpoint.npz")


def assert_same_weights(one, other, tolerance=0.0):
    (progress, arrays), (other_progress, other_arrays) = checkpoint(one), checkpoint(other)
    assert progress["step"] == other_progress["step"]
    assert arrays.keys() == other_arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_allclose(array, other_arrays[name], tolerance, tolerance, err_msg=name)


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def write_flat(path, rows):
    """JSON Lines from (passage, question, answer) rows."""
    records = [
        {
            "id": f"q{number}",
            "context": passage,
            "question": question,
            "answers": {"text": [answer], "answer_start": [passage.find(answer)]},
        }
        for number, (passage, question, answer) in enumerate(rows)
    ]
    path.write_text("\n".join(map(json.dumps, records)))
    return path
