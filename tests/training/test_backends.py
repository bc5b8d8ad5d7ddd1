"""JAX and PyTorch train as TensorFlow does, and need no TensorFlow to do it."""

import json

import numpy as np
import pytest

from spanreader import Reader, UserError, runtime
from tests.helpers import SAMPLE, SAMPLE_FLAGS, assert_same_weights, checkpoint, tiny, train_sample
from tests.processes import python
from tests.training.backend_numbers import CASES, numbers

pytestmark = pytest.mark.xdist_group("backends")

OTHERS = ("jax", "torch")
QUICK_JAX = {
    "JAX_PLATFORMS": "cpu",
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "XLA_FLAGS": "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1",
}
WITHOUT_TENSORFLOW = """
import json, sys
sys.modules["tensorflow"] = None  # Importing it now fails.
from spanreader.__main__ import main
for arguments in json.loads(sys.argv[1]):
    assert main(arguments) == 0
"""


@pytest.fixture(scope="module")
def other_numbers(tmp_path_factory):
    found = {}
    for backend in OTHERS:
        file = tmp_path_factory.mktemp(backend) / "numbers.npz"
        environment = {"KERAS_BACKEND": backend, **QUICK_JAX}
        python("-m", "tests.training.backend_numbers", file, environment=environment)
        found[backend] = np.load(file)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_logits_gradients_and_updates_are_tensorflows(case, other_numbers):
    for key, expected in numbers(case).items():
        # An update moves a weight by about 1e-3, so 1e-4 is a thirtieth of the three.
        floor = 1e-4 if "/weights/" in key or "/average/" in key else 2e-6
        for backend, found in other_numbers.items():
            np.testing.assert_allclose(
                found[key], expected, 1e-3, floor, err_msg=f"{backend} {key}"
            )


@pytest.mark.parametrize("backend", OTHERS)
def test_a_run_trains_resumes_and_is_scored_without_tensorflow(backend, tmp_path):
    flags = "--model=baseline --hidden_size=24 --learning_rate=0.01 --batch_size=16 --dropout=0.1"
    flags += f" --schedule=constant --weight_average=0.5 --evaluations=1 --backend={backend}"
    flags += " --threads=1"  # PyTorch's threads spin, and so crawl on a busy machine.
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    commands = [
        ["train", *SAMPLE_FLAGS, *flags.split(), f"--run_dir={folder}", f"--max_steps={steps}"]
        for folder, steps in ((whole, 60), (broken, 25), (broken, 60))
    ]
    commands.append(["evaluate", f"--run_dir={whole}", f"--data_file={SAMPLE / 'dev.json'}"])
    commands[-1].append("--threads=1")
    output = python("-c", WITHOUT_TENSORFLOW, json.dumps(commands), environment=QUICK_JAX)
    assert f"CPU, {backend}, fused recurrences" in output.stderr
    assert_same_weights(whole, broken)

    from spanreader import evaluate_reader

    there = json.loads(output.stdout[output.stdout.rindex('{"exact_match"') :])
    here = evaluate_reader(Reader.load(whole), SAMPLE / "dev.json")
    assert here["f1"] == pytest.approx(there["f1"], abs=0.01)
    assert here["f1"] > 20
    history = train_sample(Reader.load(whole).config, whole, max_steps=90)
    assert checkpoint(whole)[1]["updates"] == 90
    assert history[-1]["batch_loss"] < history[-2]["batch_loss"]


def test_a_process_keeps_its_backend(tmp_path):
    import keras  # noqa: F401

    with pytest.raises(UserError, match="already runs on tensorflow"):
        train_sample(tiny("sos"), tmp_path, backend="jax")
    with pytest.raises(UserError, match="backend must be one of"):
        train_sample(tiny("sos"), tmp_path, backend="numpy")


def test_a_card_without_its_libraries_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(runtime, "gpu_names", list)
    monkeypatch.setattr(runtime, "_NVIDIA_DRIVER", tmp_path / "driver")
    runtime.warn_of_unused_gpu()
    assert not caplog.text
    (tmp_path / "driver").touch()
    runtime.warn_of_unused_gpu()
    assert "tensorflow[and-cuda]" in caplog.text


def test_the_library_lets_gpu_memory_grow():
    program = "from spanreader import runtime; runtime.load_keras(''); import os; print(os.environ)"
    assert "'TF_FORCE_GPU_ALLOW_GROWTH': 'true'" in python("-c", program).stdout
