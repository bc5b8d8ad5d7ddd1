"""Measures training and answering speed and peak memory, beside stock Keras and PyTorch.

  spanreader benchmark bidaf sos

Without names it takes every preset. Keep the machine otherwise idle.
"""

import contextlib
import importlib.util
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from spanreader import runtime, storage
from spanreader.command import Command
from spanreader.errors import UserError
from spanreader.experiments.benchmark.arithmetic import training_flop
from spanreader.experiments.benchmark.contenders import keras_reader, matrix_peak, torch_reader
from spanreader.experiments.benchmark.process import Contender
from spanreader.experiments.benchmark.report import OURS, STOCK, report
from spanreader.experiments.benchmark.scaling import scaling_table
from spanreader.experiments.benchmark.workload import Workload
from spanreader.experiments.formats import markdown
from spanreader.experiments.machine import describe_machine
from spanreader.models.presets import PRESETS, preset
from spanreader.preprocessing.downloads import given_or_official
from spanreader.training.data import Sources, prepare_data

log = logging.getLogger(__name__)


def define_flags() -> Command:
    command = Command(__doc__, takes_names=True)
    command.flag("Data", "train_file", str, "Where batches come from. Unset: SQuAD, downloaded.")
    command.flag("Data", "glove", str, "Word vectors. Unset: GloVe 6B 100d, downloaded.")
    command.flag("Data", "cache_dir", str, "Unset: the user's cache.")
    command.flag("Method", "rounds", int, "Times that each contender is timed, in turn.", 5)
    command.flag("Method", "batches", int, "Batches in a round.", 3)
    command.flag("Method", "scaling", bool, "Instead, measure growth with data, passage and batch.")
    command.flag("Output", "output", str, "Write every measurement to this JSON file.")
    return command


def measure(workload: Workload, rounds: int, peak: Contender) -> dict[str, Any]:
    makers = {
        OURS: partial(keras_reader, workload),
        f"{OURS}, mixed precision": partial(keras_reader, workload, bfloat16=True),
        STOCK: partial(keras_reader, workload, stock=True),
    }
    if workload.config.preset == "bidaf" and importlib.util.find_spec("torch"):
        makers["PyTorch, usual"] = partial(torch_reader, workload, usual=True)
        makers["PyTorch, fastest"] = partial(torch_reader, workload)
        makers["PyTorch, fastest, bfloat16"] = partial(torch_reader, workload, bfloat16=True)
    elif workload.config.preset == "bidaf":
        log.warning("PyTorch is left out. Install the 'benchmark' extra to compare with it.")

    with contextlib.ExitStack() as stack:
        contenders = [
            stack.enter_context(contextlib.closing(Contender(*x))) for x in makers.items()
        ]
        flop = training_flop(workload)
        for contender in contenders:
            contender.await_warm_up()
        for _ in range(rounds):
            for task in ("multiply", "train", "answer"):
                for contender in (peak, *contenders):
                    contender.time_round(task)
    return {
        "flop_per_example": flop,
        "peak_flops": peak.rates["multiply"][-rounds:],
        "contenders": {
            c.name: {**c.rates, "peak_bytes": c.peak_bytes} for c in contenders if c.rates
        },
    }


def benchmark(command: Command) -> None:
    flags = command.flags
    if min(flags.rounds, flags.batches) < 1:
        raise UserError("--rounds and --batches must be at least 1.")
    command.check_outputs(["output"], ["train_file", "glove"])
    configs = [preset(name) for name in command.names or PRESETS]
    glove = given_or_official(flags.glove, "glove", flags.cache_dir)
    sources = Sources(given_or_official(flags.train_file, "train", flags.cache_dir), glove)
    if flags.scaling:
        if command.names or flags.output:
            raise UserError("--scaling takes neither presets nor --output. Leave them out.")
        print(f"{describe_machine()}.\n\n{markdown(scaling_table(sources))}", end="")
        return
    every_input = preset("bidaf", word_features=True)
    data = prepare_data(every_input, sources, storage.cache_folder(flags.cache_dir))
    runtime.start_tensorflow(tuned=False)

    results: dict[str, Any] = {
        "machine": describe_machine(),
        "vectors": f"{glove.name}, {data.vectors.shape[1]}d",
        "rounds": flags.rounds,
        "presets": {},
    }
    with contextlib.closing(Contender("peak", matrix_peak)) as peak:
        peak.await_warm_up()
        for config in configs:
            log.info("Timing %s.", config.preset)
            workload = Workload.of(config, data, flags.batches)
            results["presets"][config.preset] = measure(workload, flags.rounds, peak)
            if flags.output:
                storage.write_json(flags.output, results)
    print(report(results), end="")


def main(arguments: Sequence[str] | None = None) -> int:
    command = define_flags()
    return command.run(lambda: benchmark(command), arguments)
