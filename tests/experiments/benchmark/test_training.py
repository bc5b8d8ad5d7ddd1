"""The benchmark's contenders and its count of arithmetic."""

import json

import numpy as np
import pytest

from spanreader.preprocessing.examples import Example
from tests.helpers import BATCH, PADDER, SAMPLE, WORDS, native_kernels, tiny
from tests.processes import python


@pytest.mark.slow
def test_the_benchmark_times_every_path_and_counts_the_arithmetic(tmp_path):
    files = [f"--train_file={SAMPLE}/train.json", f"--glove={SAMPLE}/vectors.txt"]
    options = ["--rounds=2", "--batches=1", f"--output={tmp_path}/speed.json"]
    output = python("-m", "spanreader", "benchmark", "no_attention", *files, *options).stdout
    assert "| no_attention | ours |" in output
    measured = json.loads((tmp_path / "speed.json").read_text())["presets"]["no_attention"]
    for name in ("ours", "stock Keras"):
        assert [len(measured["contenders"][name][task]) for task in ("train", "answer")] == [2, 2]


def test_the_peers_rounds_score_every_question_once():
    from spanreader.experiments.benchmark.peer import answering_tasks

    examples = [
        Example("", "Which?", "oak" if n < 3 else "elm", answers=("oak",)) for n in range(8)
    ]
    tasks = answering_tasks(lambda: lambda pairs: [passage for _, passage in pairs], examples, 3)
    assert [tasks["batch"]() for _ in range(4)] == [3, 3, 2, 3]
    assert tasks["score"]() == 100 * 3 / 8


def test_the_arithmetic_count_by_hand():
    from spanreader.experiments.benchmark.arithmetic import training_flop
    from spanreader.experiments.benchmark.workload import Workload
    from spanreader.preprocessing.pairs import Pair

    batches = [[Pair(np.zeros(10), np.zeros(4))]]
    workload = Workload(tiny("baseline"), np.ones((5, 9)), None, batches, [])
    encoder, attention, mixing = (11 + 5) * (9 + 7) * 28, 2 * 10 * 4 * 7, 10 * 14 * 7
    decoder = 11 * (7 + 7) * 28 + 2 * 10 * 7  # each recurrence takes one step more
    assert training_flop(workload) == 3 * 2 * (encoder + attention + mixing + decoder)


def test_the_native_count_is_of_the_products_that_run():
    from spanreader.experiments.benchmark.arithmetic import native_flop, training_flop
    from spanreader.experiments.benchmark.workload import Workload

    def workload(name, **changes):
        return Workload(tiny(name, **changes), np.ones((WORDS, 9)), PADDER, [BATCH[-1:] * 2], [])

    native_kernels()
    # Seven words and three. The mixing layer multiplies the question's words, then attends.
    encoder, scores, mixing = (7 + 3) * (9 + 7) * 28, 7 * 3 * 7, (7 + 3) * 7 * 7 + 7 * 3 * 7
    decoder = 7 * (7 + 7) * 28 + 2 * 7 * 7
    assert native_flop(workload("baseline")) == 3 * 2 * (encoder + scores + mixing + decoder)

    # A piece more in each scorer's two wide maxouts costs no product on the way back.
    pools = [workload("dcn", iterations=1, maxout_pool=pool) for pool in (4, 5)]
    stock, ours = (count(pools[1]) - count(pools[0]) for count in (training_flop, native_flop))
    assert stock - ours == 2 * 2 * (2 * 7 * (14 + 7) * 7)


@pytest.mark.parametrize("packed", [True, False])
def test_the_pytorch_network_is_our_bidaf(packed):
    torch = pytest.importorskip("torch")
    from spanreader.experiments.benchmark.torch_bidaf import TorchBiDAF
    from tests.helpers import assert_close, ragged_inputs, randomize, tiny_model

    ours = tiny_model("bidaf")
    randomize(ours)
    w = {name: weight.numpy() for name, weight in ours.named_weights().items()}
    w["embedder/characters/table/embeddings"][0] = 0
    state = {
        "vectors.weight": ours.vectors.numpy(),
        "characters.weight": w["embedder/characters/table/embeddings"],
        "filters.weight": w["embedder/characters/kernel"].reshape(5, 3, -1).T,
        "filters.bias": w["embedder/characters/bias"],
        "similarity": w["attention/kernel"],
        **{f"{head}.weight": w[f"decoder/{head}/kernel"].T for head in ("start", "end")},
    }
    for n in range(2):
        for theirs, name in (("weight", "kernel"), ("bias", "bias")):
            parts = [w[f"embedder/highway_{n}/{part}/{name}"].T for part in ("transform", "gate")]
            state[f"highways.{n}.{theirs}"] = np.concatenate(parts)
    lstms = dict(encoder="encoder/shared", lower="modeling/level_0", upper="modeling/level_1")
    for theirs, name in (lstms | {"reread": "decoder/rnn"}).items():
        for suffix, direction in (("l0", "forward"), ("l0_reverse", "backward")):
            cell = f"{name}/{direction}/lstm_cell"
            state[f"{theirs}.weight_ih_{suffix}"] = w[f"{cell}/kernel"].T
            state[f"{theirs}.weight_hh_{suffix}"] = w[f"{cell}/recurrent_kernel"].T
            state[f"{theirs}.bias_ih_{suffix}"] = w[f"{cell}/bias"]
            state[f"{theirs}.bias_hh_{suffix}"] = 0 * w[f"{cell}/bias"]
    model = TorchBiDAF(ours.config, ours.vectors.numpy(), packed).eval()
    model.load_state_dict({name: torch.tensor(value) for name, value in state.items()})

    inputs = ragged_inputs() if packed else ragged_inputs((9, 9), (4, 4))
    start, end = model({name: torch.tensor(ids).long() for name, ids in inputs.items()})
    assert_close(start.detach(), ours(inputs)["start_logits"])
    assert_close(end.detach(), ours(inputs)["end_logits"])


def test_a_gpu_gets_rows_for_each_backend_and_for_cudnn_and_no_count_of_arithmetic():
    pytest.importorskip("torch")
    from spanreader.experiments.benchmark import training
    from spanreader.experiments.benchmark.workload import Workload

    paths = training._makers(Workload(tiny("bidaf"), None, None, [], []), ["jax", "torch"], True)
    assert paths["stock Keras"].args[1] == "jax" and paths["ours, on torch"].args[1] == "torch"
    rates = {name: {"train": [10.0], "peak_bytes": 0} for name in paths}
    rates["ours"]["train"] = [40.0]
    results = dict(machine="", vectors="", rounds=1, presets={"bidaf": {"contenders": rates}})
    text = training.report(results)
    assert "| bidaf | ours | 40 (40 to 40) | 4.0 |" in text and "peak" not in text
    assert text.count("PyTorch with cuDNN") == 3
