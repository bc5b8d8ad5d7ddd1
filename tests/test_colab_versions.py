"""One walk through TensorFlow. `make test-colab` takes it on the versions that Colab has."""

import pytest

from spanreader import Reader, evaluate_reader
from tests.helpers import SAMPLE, SAMPLE_FLAGS, native_kernels
from tests.processes import succeed


@pytest.mark.slow
def test_the_kernels_train_with_muon_and_the_reader_exports(tmp_path):
    native_kernels()
    flags = "--hidden_size=24 --optimizer=muon --learning_rate=0.02 --max_steps=150 --evaluations=1"
    succeed("train", *SAMPLE_FLAGS, *flags.split(), "--batch_size=16", f"--run_dir={tmp_path}")
    succeed("export", f"--run_dir={tmp_path}", f"--output={tmp_path / 'reader.onnx'}")
    assert evaluate_reader(Reader.load(tmp_path / "reader.onnx"), SAMPLE / "dev.json")["f1"] > 90
