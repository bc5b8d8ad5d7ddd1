"""Built vectors, with a tiny stand-in for the hub's model."""

import numpy as np
import pytest
import safetensors.numpy
import tokenizers

from spanreader import UserError
from spanreader.preprocessing.vectors.building import write_vectors
from spanreader.preprocessing.vectors.reading import read_vectors
from tests.helpers import assert_close, write_flat
from tests.processes import refusal, succeed

PIECES = "[UNK] [PAD] [CLS] [SEP] Who ? It left Berg ##en berg Oslo oslo the".split()
TABLE = np.random.default_rng(0).normal(size=(len(PIECES), 3)).astype("float32")


@pytest.fixture
def model(tmp_path):
    tokenizer = tokenizers.BertWordPieceTokenizer(
        {x: n for n, x in enumerate(PIECES)}, lowercase=False
    )
    (folder := tmp_path / "model").mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    safetensors.numpy.save_file(
        {"bert.word_embeddings.weight": TABLE}, folder / "model.safetensors"
    )
    return folder


def test_built_vectors_have_the_size_asked_for_and_keep_every_row_of_glove(model, tmp_path):
    (glove := tmp_path / "glove.txt").write_text("the 1 2\n½ 3 4\n", encoding="utf-8")
    train = write_flat(tmp_path / "train.json", [("It left Bergen", "Who?", "It")])
    write_vectors(tmp_path / "built.txt", glove, train, model=str(model), size=4)
    _, vectors = read_vectors(tmp_path / "built.txt", set(), 2)
    assert (vectors.shape, vectors[:, :2].tolist()) == ((2, 4), [[1, 2], [3, 4]])
    with pytest.raises(UserError, match="must be wider"):
        write_vectors(tmp_path / "built.txt", glove, train, model=str(model), size=2)


def test_built_vectors_follow_the_recipe_and_more_data_only_adds_lines(model, tmp_path):
    (glove := tmp_path / "glove.txt").write_text("the 1 2\nbergen 3 4\n")
    train = write_flat(tmp_path / "train.json", [("It left Bergen", "Who?", "It")])
    more = write_flat(tmp_path / "more.json", [("It left Oslo", "Who?", "It")])
    flags = [f"--glove={glove}", f"--train_file={train}", f"--hub_model={model}"]
    succeed("vectors", *flags, f"--output={tmp_path / 'built.txt'}")
    words, vectors = read_vectors(tmp_path / "built.txt", set(), 99)
    assert words == ["the", "bergen", "It", "left", "Bergen", "Who", "?"]
    assert vectors[:, :2].tolist() == [[1, 2], [3, 4], [0, 0], [0, 0], [3, 4], [0, 0], [0, 0]]

    # With as many axes as the table has, PCA is a rotation, which keeps the angles.
    means = np.array([TABLE[x].mean(axis=0) for x in ([13], [10, 9], [6], [7], [8, 9], [4], [5])])
    centred = means - means[2:].mean(axis=0)
    expected = 5 * centred / np.linalg.norm(centred, axis=1, keepdims=True)
    assert_close(vectors[:, 2:] @ vectors[:, 2:].T, expected @ expected.T, 0.03)

    write_vectors(tmp_path / "again.txt", glove, train, [more], str(model))
    first, again = ((tmp_path / name).read_text() for name in ("built.txt", "again.txt"))
    assert again.removeprefix(first).startswith("Oslo 0.000 0.000 ")
    assert "is the file of --glove" in refusal("vectors", *flags, f"--output={glove}")
