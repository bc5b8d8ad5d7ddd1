"""One device, two devices, two workers and accumulation make the same run."""

import json
import socket

import pytest

from tests.helpers import SAMPLE_FLAGS, assert_same_weights, checkpoint
from tests.processes import Started, succeed

pytestmark = pytest.mark.xdist_group("distribute")

FLAGS = [
    *SAMPLE_FLAGS,
    *[
        "--model=baseline",
        "--hidden_size=6",
        "--dropout=0",
        "--clip_norm=0.05",
        "--weight_average=0.9",
        "--crop_until=0.5",
    ],
    *["--batch_size=14", "--evaluations=1", "--threads=1", "--max_steps=80"],
]


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_device")
    assert "1 x 1 shards" in succeed("train", *FLAGS, f"--run_dir={folder}").stderr
    return folder


def test_accumulation(one_device, tmp_path):
    flags = ["--batch_size=7", "--accumulation_steps=2", f"--run_dir={tmp_path}"]
    assert "1 x 2 shards" in succeed("train", *FLAGS, *flags).stderr
    assert_same_weights(tmp_path, one_device, 1e-4)


def mirror_two_logical_cpus():
    import tensorflow as tf

    from spanreader import runtime

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    runtime.machine_strategy = lambda: tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def test_two_logical_devices(one_device, tmp_path):
    command = succeed("train", *FLAGS, f"--run_dir={tmp_path}", prepare=mirror_two_logical_cpus)
    assert "2 x 1 shards" in command.stderr
    assert_same_weights(tmp_path, one_device, 1e-4)


@pytest.mark.slow
def test_muon_on_two_replicas(tmp_path):
    flags = [*FLAGS, "--optimizer=muon", "--learning_rate=0.01", "--max_steps=8"]
    succeed("train", *flags, f"--run_dir={tmp_path / 'one'}")
    two = succeed("train", *flags, f"--run_dir={tmp_path / 'two'}", prepare=mirror_two_logical_cpus)
    assert "2 x 1 shards" in two.stderr
    assert_same_weights(tmp_path / "two", tmp_path / "one", 1e-4)
    _, arrays = checkpoint(tmp_path / "two")
    assert not arrays["second/mixing/kernel"].any()  # which AdamW would have filled
    assert arrays["second/mixing/bias"].any()


def start_workers(*flags):
    with socket.socket() as one, socket.socket() as other:
        for listener in (one, other):
            listener.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (one, other)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": index}} for index in (0, 1)]
    return [
        Started("train", *FLAGS, *flags, environment={"TF_CONFIG": json.dumps(task)})
        for task in tasks
    ]


@pytest.mark.slow
def test_two_workers_resume_after_one_is_killed(one_device, tmp_path):
    flags = [f"--run_dir={tmp_path}", "--checkpoint_seconds=0"]
    chief, other = start_workers(*flags)
    chief.wait_until((tmp_path / "checkpoint-previous.npz").exists)
    other.process.kill()
    assert chief.finish().status == 1
    assert "Error: Lost contact with another worker" in chief.stderr
    assert 2 <= checkpoint(tmp_path)[0]["step"] < 80

    chief, other = start_workers(*flags)
    assert (chief.finish().status, other.finish().status) == (0, 0), chief.stderr + other.stderr
    assert "Resuming at step" in chief.stderr
    assert "2 x 1 shards" in chief.stderr
    assert "validation F1" not in other.stderr
    assert_same_weights(tmp_path, one_device, 1e-4)
