"""Run folders: what they hold, how they resume, and what they survive."""

import errno
import json
import os
import random
import shutil
import signal
import time

import numpy as np
import pytest
import tensorflow as tf

from spanreader import Reader, UserError, load_history, plot_curves, preset, storage
from spanreader.training import run as run_module
from spanreader.training.run_folder import RunFolder
from spanreader.training.steps.tensorflow_step import TensorFlowStep
from tests.helpers import (
    SAMPLE,
    SAMPLE_FLAGS,
    assert_same_weights,
    checkpoint,
    snapshot,
    tiny,
    train_sample,
    write_flat,
)
from tests.processes import Started, succeed

CONFIG = tiny("no_attention", batch_size=8)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    train_sample(CONFIG, folder, max_steps=6, evaluations=2)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def settings(folder):
    return json.loads((folder / "config.json").read_text())


def test_what_a_run_folder_holds(trained):
    history = load_history(trained)
    assert [row["step"] for row in history] == [84, 167, 250]
    for part in ("train", "validation"):
        assert history[-1][f"{part}_f1"] >= history[-1][f"{part}_exact_match"] > 80
        assert history[-1][f"{part}_loss"] < history[0][f"{part}_loss"]
    assert history[-1]["learning_rate"] == 0
    assert settings(trained)["config"]["max_answer_tokens"] == 15
    assert (trained / "curves.png").read_bytes().startswith(b"\x89PNG")
    (events,) = (trained / "tensorboard").iterdir()
    logged = [
        (event.step, value.simple_value)
        for event in tf.compat.v1.train.summary_iterator(str(events))
        for value in event.summary.value
        if value.tag == "f1/validation"
    ]
    assert logged == [(row["step"], pytest.approx(row["validation_f1"])) for row in history]
    curve = plot_curves(trained).axes[1].lines[0]
    assert list(curve.get_ydata()) == [row["validation_f1"] for row in history]


def test_the_reader_is_the_best_on_validation_not_the_last(tmp_path, monkeypatch):
    scores, seen = iter([0, 10, 0, 30, 0, 20]), []

    def measure(network, examples):
        seen.append(network.backend.model.decoder.start_net[-1].kernel.numpy())
        return {"loss": 1.0, "exact_match": 0.0, "f1": next(scores)}

    monkeypatch.setattr(run_module, "measure", measure)
    train_sample(CONFIG, tmp_path, max_steps=3, evaluations=3)
    saved = storage.read_archive(tmp_path / "reader.npz")[1]["weights/decoder/start/kernel"]
    assert [np.array_equal(saved, kernel) for kernel in seen[::2]] == [False, True, False]


def test_a_spent_run_does_nothing_and_a_larger_budget_extends_it(run):
    before = snapshot(run)
    assert train_sample(CONFIG, run, max_steps=6) == load_history(run)
    assert snapshot(run) == before

    lower = CONFIG.replace(learning_rate=1e-4, batch_size=4, accumulation_steps=2)
    assert [row["step"] for row in train_sample(lower, run, max_steps=9)] == [3, 6, 9]
    changes = {c["setting"]: (c["step"], c["from"], c["to"]) for c in settings(run)["changes"]}
    assert changes == {
        "batch_size": (6, 8, 4),
        "accumulation_steps": (6, 1, 2),
        "learning_rate": (6, 1e-3, 1e-4),
        "max_steps": (6, 6, 9),
    }


def test_cropping_ends_at_its_share_of_the_budget_and_skips_no_batch(tmp_path, monkeypatch):
    lengths = []

    def step(self, feed, number, rate, votes):
        lengths.append([int(shard.inputs["passage"].shape[1]) for shard in next(feed)])
        return 1.0, np.array(votes)

    monkeypatch.setattr(TensorFlowStep, "__call__", step)
    rows = [(f"{'a ' * (60 + 3 * n)}oak", "Which?", "oak") for n in range(40)]
    options = dict(train_file=write_flat(tmp_path / "long.jsonl", rows), max_steps=4)
    for name, share in (("whole", 0.0), ("cropped", 0.5)):
        train_sample(CONFIG.replace(crop_until=share), tmp_path / name, **options)
    assert min(map(min, lengths[:4])) > 60
    assert set(lengths[4] + lengths[5]) == {48}
    assert lengths[6:] == lengths[2:4]


def test_a_budget_in_minutes_counts_active_time_alone(run):
    spent = load_history(run)[-1]["minutes"]
    started = time.monotonic()
    last = train_sample(CONFIG, run, max_minutes=spent + 0.01)[-1]
    assert last["step"] > 6
    assert spent + 0.01 <= last["minutes"] <= spent + (time.monotonic() - started) / 60


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        (dict(hidden_size=9), "hidden_size=7"),
        (dict(learning_rate=0.1), "learning_rate=0.001"),
        (dict(batch_size=4), "batch_size=8 accumulation_steps=1"),
    ],
)
def test_other_settings_are_refused_and_harm_nothing(run, changes, named):
    before = snapshot(run)
    with pytest.raises(UserError, match=f"holds a run with {named}"):
        train_sample(CONFIG.replace(**changes), run, max_steps=9)
    assert snapshot(run) == before


def test_changed_data_is_noticed_but_moved_data_is_not(run, tmp_path):
    moved = shutil.copy(SAMPLE / "train.json", tmp_path / "moved.json")
    assert len(train_sample(CONFIG, run, max_steps=6, train_file=moved)) == 2
    moved.write_text(moved.read_text().replace("Bergen", "Bremen"))
    with pytest.raises(UserError, match="content of train_file differs"):
        train_sample(CONFIG, run, max_steps=9, train_file=moved)


def test_a_newer_format_and_foreign_files_are_refused(run):
    (run / "config.json").write_text(json.dumps(settings(run) | {"version": 3}))
    with pytest.raises(UserError, match="spanreader run of format 3"):
        train_sample(CONFIG, run, max_steps=9)
    (run / "config.json").unlink()
    with pytest.raises(UserError, match="belongs to no run"):
        train_sample(CONFIG, run, max_steps=9)


def test_a_second_process_is_refused(run):
    with RunFolder(run).locked(), pytest.raises(UserError, match="Another process is training"):
        train_sample(CONFIG, run, max_steps=9)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(run, finished, caplog):
    os.truncate(run / "checkpoint.npz", 900)
    train_sample(CONFIG, run, max_steps=6, evaluations=2)
    assert "checkpoint.npz is damaged. Resuming from the checkpoint before it" in caplog.text
    assert_same_weights(run, finished)
    assert storage.read_archive(run / "checkpoint-previous.npz")[0]["step"] == 3

    for file in run.glob("checkpoint*"):
        os.truncate(file, 900)
    with pytest.raises(UserError, match="no whole checkpoint"):
        train_sample(CONFIG, run, max_steps=9)


def assert_fault_is_harmless(run, kind, message):
    before = snapshot(run)
    with pytest.raises(kind, match=message):
        train_sample(CONFIG, run, max_steps=9, checkpoint_seconds=0)
    after = snapshot(run)
    assert after.keys() == before.keys()
    for name in ("reader.npz", "checkpoint.npz"):
        assert after[run / name] == before[run / name]
    assert Reader.load(run).max_answer_tokens == 15


def test_a_full_disk_leaves_the_reader_and_the_checkpoint_whole(run, monkeypatch):
    def write_array(file, *arguments, **options):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np.lib.format, "write_array", write_array)
    assert_fault_is_harmless(run, OSError, r"No space left on device: '.*run/checkpoint.npz'")


def test_a_loss_that_is_not_finite_stops_the_run(run):
    progress, arrays = checkpoint(run)
    for name in ("end_0/kernel", "end/kernel"):
        arrays[f"weights/decoder/{name}"][:] = 1e14
    arrays["first/decoder/end/kernel"][:] = 1e38
    storage.write_archive(run / "checkpoint.npz", progress, arrays)
    assert_fault_is_harmless(run, UserError, "not finite after step 6.*lower learning_rate")


@pytest.mark.parametrize("rate", [1e30, 1e39])
def test_after_diverging_a_lower_rate_starts_from_sound_weights(tmp_path, finished, rate):
    with pytest.raises(UserError, match="Training diverged"):
        train_sample(
            CONFIG.replace(learning_rate=rate), tmp_path, max_steps=6, checkpoint_seconds=0
        )
    assert not (tmp_path / "reader.npz").exists()
    train_sample(CONFIG.replace(learning_rate=1e-3), tmp_path, max_steps=6)
    assert_same_weights(tmp_path, finished)


@pytest.mark.parametrize("damage", [os.remove, lambda file: os.truncate(file, 99)])
def test_a_lost_reader_and_history_are_rebuilt(run, finished, damage, caplog):
    for name in ("reader.npz", "history.json"):
        damage(run / name)
    train_sample(CONFIG, run, max_steps=6)
    assert caplog.text.count("is missing or damaged: rebuilt from the checkpoint") == 2
    assert load_history(run) == [load_history(finished)[0], load_history(finished)[1] | {"kept": 1}]
    weights, name = checkpoint(run)[1], "weights/decoder/end/kernel"
    assert np.array_equal(storage.read_archive(run / "reader.npz")[1][name], weights[name])


@pytest.mark.parametrize("field", ["config", "budget", "data", "changes", "parameters"])
def test_a_null_field_is_named(run, field):
    (run / "config.json").write_text(json.dumps(settings(run) | {field: None}))
    with pytest.raises(UserError, match=f"config.json lacks a valid '{field}'"):
        train_sample(CONFIG, run, max_steps=9)


def test_what_the_user_leaves_out_comes_from_the_run(run):
    succeed("train", *SAMPLE_FLAGS, f"--run_dir={run}", "--max_steps=7")
    assert settings(run)["config"] == CONFIG.replace(max_answer_tokens=15).to_dict()
    assert checkpoint(run)[0]["step"] == 7


def test_a_flag_that_the_model_ignores_gets_a_warning(run, caplog):
    train_sample(preset("no_attention", perspectives=4, dense_layers=1), run, max_steps=6)
    assert [x.message for x in caplog.records if "no effect" in x.message] == [
        "--perspectives=4 has no effect on this model. It needs --attention=multi_perspective."
    ]


def test_a_failed_allocation_names_the_two_flags(run, monkeypatch):
    monkeypatch.setattr(TensorFlowStep, "__call__", lambda *_: tf.zeros([2**45]) + 1)
    assert_fault_is_harmless(run, UserError, "Out of memory.*batch_size.*accumulation_steps")


# Dropout, batch norm, a weight average, trained vectors, annealing and several epochs.
FLAGS = [
    *SAMPLE_FLAGS,
    *[
        "--model=no_attention",
        "--share_encoder",
        "--dense_layers=0",
        "--hidden_size=6",
        "--dropout=0.3",
    ],
    *["--embedding_batch_norm", "--weight_average=0.9", "--train_embeddings", "--batch_size=16"],
    *["--max_steps=400", "--evaluations=4", "--threads=2"],
]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    succeed("train", *FLAGS, f"--run_dir={folder}")
    return folder


def assert_ends_like(unbroken, folder):
    succeed("train", *FLAGS, f"--run_dir={folder}")
    assert_same_weights(folder, unbroken)
    histories = [[row | {"minutes": 0} for row in load_history(f)] for f in (folder, unbroken)]
    assert histories[0] == histories[1]
    assert not list(folder.glob(".partial*"))


def saved_at(folder):
    try:
        return (folder / "checkpoint.npz").stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def start_and_await_a_checkpoint(folder, *flags):
    before = saved_at(folder)
    command = Started("train", *FLAGS, f"--run_dir={folder}", *flags)
    command.wait_until(lambda: saved_at(folder) > before)
    return command


@pytest.mark.xdist_group("unbroken")
def test_signals_save_and_the_run_ends_like_an_unbroken_one(unbroken, tmp_path):
    for number, status in ((signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)):
        command = start_and_await_a_checkpoint(tmp_path)
        os.kill(command.process.pid, number)
        assert command.finish().status == status
        assert f"Stopped and saved at step {checkpoint(tmp_path)[0]['step']}." in command.stderr
        assert "Traceback" not in command.stderr
    assert_ends_like(unbroken, tmp_path)


@pytest.mark.xdist_group("unbroken")
@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_kills_at_random_moments_change_nothing(unbroken, tmp_path, kills):
    chance = random.Random(0)
    for _ in range(kills):
        # Saving at every step, so that most kills land in the middle of a write.
        command = start_and_await_a_checkpoint(tmp_path, "--checkpoint_seconds=0")
        time.sleep(chance.uniform(0, 0.1))
        command.process.kill()
        assert command.finish().status == -signal.SIGKILL
        assert "damaged" not in command.stderr
    assert_ends_like(unbroken, tmp_path)
