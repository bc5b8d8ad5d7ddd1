"""Training with the shipped vectors, and the small readers that refer to them."""

import numpy as np
import pytest

from spanreader import Reader, UserError, fine_tuning_config, storage, train_reader
from spanreader.__main__ import main
from spanreader.inference import saved
from spanreader.inference.saved import SavedReader, find_reader
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.vectors import shipped
from tests.helpers import ROOT, SAMPLE, assert_close, tiny, train_sample
from tests.processes import python

QUESTION, PASSAGE = "When was the mill finished?", "The mill in Graz was finished in 1892."


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared") / "run"
    train_sample(tiny("baseline", frequent_words=10), folder, glove="shipped", max_steps=2)
    return folder


@pytest.fixture
def packaged(run, tmp_path, monkeypatch):
    """Puts the run's reader where the package has its BiDAF."""
    monkeypatch.setattr(saved, "TRAINED_FOLDER", tmp_path)
    monkeypatch.setattr(saved, "TRAINED_NAMES", ("bidaf",))
    flags = ["--shipped_vectors", "--int8", "--record=bidaf_gpu"]
    assert main(["export", f"--run_dir={run}", f"--output={tmp_path / 'bidaf.npz'}", *flags]) == 0
    return tmp_path / "bidaf.npz"


def test_the_vectors_are_the_shipped_readers_and_need_no_onnx():
    reader, (words, vectors) = SavedReader.read("shipped"), shipped.shipped_vectors()
    assert words == reader.words and np.array_equal(vectors, reader.vectors)
    program = """
import sys
sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "tensorflow", "keras", "google"]))
from spanreader import Config, Encoder
data = [("Who?", "Nansen", "Nansen")]
print(Encoder.from_data(Config().replace(frequent_words=1), data, "shipped").words)
"""
    assert "'nansen'" in python("-c", program).stdout


def test_their_file_has_one_digest_and_is_mended(tmp_path):
    file = given_or_official("shipped", "glove", tmp_path)
    assert storage.file_digest(file).startswith("a743c3f77c035635")  # runs and records name it
    file.write_bytes(file.read_bytes()[:1000])
    assert given_or_official("shipped", "glove", tmp_path) == file
    assert storage.file_digest(file).startswith("a743c3f77c035635")


def test_a_reader_with_a_name_answers_like_its_run_and_knows_every_shipped_word(run, packaged):
    named, whole = Reader.load("bidaf"), Reader.load(run, glove="shipped")
    assert packaged.stat().st_size < 20_000
    assert set(named.encoder.words) == set(whole.encoder.words) > set(SavedReader.read(run).words)
    attention = [x.attention(QUESTION, PASSAGE).weights for x in (named, whole)]
    assert_close(*attention, 0.02)
    assert named.record == "bidaf_gpu"
    assert {x["flag"]: x["name"] for x in named.learned_from}["glove"] == "shipped.200d.npz"


def test_int8_weights_are_within_half_a_step(run, packaged):
    before, after = SavedReader.read(run).weights, SavedReader.read(packaged).weights
    assert np.int8 in {array.dtype.type for array in storage.read_archive(packaged)[1].values()}
    for name, array in before.items():
        assert np.all(np.abs(after[name] - array) <= np.abs(array).max(axis=0) / 220 + 1e-6)


def test_a_named_reader_can_be_fine_tuned(packaged, tmp_path):
    options = dict(train_file=SAMPLE / "train.json", max_steps=1, evaluations=1)
    train_reader(fine_tuning_config("bidaf"), tmp_path / "run", init_from="bidaf", **options)
    packaged.unlink()
    assert SavedReader.read(tmp_path / "run").record is None


def test_the_users_own_folder_goes_before_a_name(packaged, run, monkeypatch):
    monkeypatch.chdir(packaged.parent)
    assert find_reader("bidaf") == packaged
    (packaged.parent / "bidaf").symlink_to(run)
    assert find_reader("bidaf").samefile(run / "reader.npz")


def test_other_vectors_are_never_swapped_for_the_shipped_ones(packaged, tmp_path, capsys):
    other = ROOT / "tests/released/format-2/run"
    flags = [f"--run_dir={other}", f"--output={tmp_path / 'x.npz'}", "--shipped_vectors"]
    assert main(["export", *flags]) == 1
    assert "has other vectors" in capsys.readouterr().err

    manifest, arrays = storage.read_archive(packaged)
    storage.write_archive(packaged, manifest | {"shipped_vectors": "0" * 64}, arrays)
    with pytest.raises(UserError, match="its word vectors are not in this release"):
        Reader.load(packaged)
