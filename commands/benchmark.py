"""Measures training and answering speed and peak memory, beside stock Keras and PyTorch.

  spanreader benchmark bidaf sos
  spanreader benchmark bidaf --backend=jax
  spanreader benchmark --run_dir=shipped
  spanreader benchmark --documents
  spanreader benchmark --documents=notes/ --data_file=questions.csv

Without names it takes every preset. On a GPU it times training alone. With --run_dir it sets that
reader beside a pretrained transformer instead. With --documents it measures `ask` and `serve`, with
that reader or the shipped one. Keep the machine otherwise idle.
"""

import logging
import random
from collections.abc import Sequence
from typing import Any

from spanreader import runtime, storage
from spanreader.commands.benchmark_documents import add_documents_flags, documents_report
from spanreader.commands.shared.command import Command
from spanreader.errors import UserError
from spanreader.experiments.benchmark.cold_start import cold_start_table
from spanreader.experiments.benchmark.peer import PEER, peer_table
from spanreader.experiments.benchmark.scaling import scaling_table
from spanreader.experiments.benchmark.training import measure, report
from spanreader.experiments.benchmark.workload import Workload
from spanreader.experiments.machine import describe_machine, gpus_in_use
from spanreader.experiments.study.table_formats import markdown
from spanreader.inference.saved import find_reader
from spanreader.models.config import Config
from spanreader.models.presets import PRESETS, preset
from spanreader.models.settings import settings_of
from spanreader.preprocessing.downloads import given_or_official
from spanreader.preprocessing.examples import read_examples
from spanreader.training.data import Sources, prepare_data

log = logging.getLogger(__name__)


def define_flags() -> Command:
    command = Command(__doc__, takes_names=True)
    command.flag("Data", "train_file", str, "Where batches come from. Unset: SQuAD, downloaded.")
    command.flag("Data", "glove", str, "Word vectors. Unset: GloVe 6B 100d, downloaded.")
    command.flag("Data", "cache_dir", str, "Unset: the user's cache.")
    command.flag("Method", "rounds", int, "Times that each contender is timed, in turn.", 5)
    command.flag("Method", "batches", int, "Batches in a round. Unset: 3, or 30 on a GPU.")
    command.flag("Method", "backend", list, "One or more of tensorflow, jax and torch.")
    command.flag("Method", "scaling", bool, "Instead, measure growth with data, passage and batch.")
    command.flag("Peer", "run_dir", str, "Instead, time this reader and --peer on whole questions.")
    command.flag("Peer", "peer", str, "A Hugging Face model's name, or its folder.", PEER)
    command.flag("Peer", "data_file", str, "The questions. Unset: SQuAD dev, downloaded.")
    command.flag("Peer", "questions", int, "How many to draw from it.", 1000)
    add_documents_flags(command)
    command.flag("Output", "output", str, "Write every measurement to this JSON file.")
    command.flag("Method", "settings", list, "Change the presets, as in maxout_pool=4,cell=gru.")
    return command


def _beside_peer(flags: Any) -> str:
    reader = find_reader(flags.run_dir)
    file = given_or_official(flags.data_file, "dev", flags.cache_dir)
    examples = [x for x in read_examples(file) if x.answers and not x.is_blank]
    examples = random.Random(0).sample(examples, min(flags.questions, len(examples)))
    if len(examples) < flags.rounds:
        raise UserError(f"Each round needs an answered question of {file}. Lower --rounds.")
    table = markdown(peer_table(reader, flags.peer, examples, flags.rounds))
    table += "\n" + markdown(cold_start_table(reader, flags.rounds))
    return f"{describe_machine()}. {len(examples):,} questions. Peer: {flags.peer}.\n\n{table}"


def _settings(changes: Sequence[str]) -> dict[str, Any]:
    """Read as `train.py` reads its flags."""
    command = Command(None)
    command.setting_flags(settings_of(Config))
    command.flags(["benchmark", *(f"--{change}" for change in changes)])
    return command.given(settings_of(Config))


def run(command: Command) -> None:
    flags = command.flags
    if min(flags.rounds, 1 if flags.batches is None else flags.batches, flags.questions) < 1:
        raise UserError("--rounds, --batches and --questions must be at least 1.")
    if sum(map(bool, (command.names or flags.output, flags.scaling, flags.run_dir))) > 1:
        raise UserError("--scaling and --run_dir each stand alone, without presets or --output.")
    if flags.documents is not None or flags.fit:
        if command.names or flags.output or flags.scaling:
            raise UserError("--documents stands alone, without presets, --scaling or --output.")
        print(documents_report(command), end="")
        return
    backends = flags.backend or [runtime.backend_name()]
    for name in reversed(backends):  # This process keeps the first.
        runtime.choose_backend(name)
        runtime.require_backend("This benchmark")
    if flags.run_dir:
        print(_beside_peer(flags), end="")
        return
    command.check_outputs(["output"], ["train_file", "glove"])
    configs = [preset(name, **_settings(flags.settings or [])) for name in command.names or PRESETS]
    glove = given_or_official(flags.glove, "glove", flags.cache_dir)
    sources = Sources(given_or_official(flags.train_file, "train", flags.cache_dir), glove)
    if flags.scaling:
        print(f"{describe_machine()}.\n\n{markdown(scaling_table(sources))}", end="")
        return
    every_input = preset("bidaf", word_features=True)
    data = prepare_data(every_input, sources, storage.cache_folder(flags.cache_dir))
    gpus = gpus_in_use()
    results: dict[str, Any] = {
        "machine": ", ".join([*gpus[:1], describe_machine()]),
        "vectors": f"{glove.name}, {data.vectors.shape[1]}d",
        "rounds": flags.rounds,
        "presets": {},
    }
    for config in configs:
        log.info("Timing %s.", config.preset)
        batches = flags.batches or (30 if gpus else 3)
        workload = Workload.of(config, data, batches, times_answering=not gpus)
        results["presets"][config.preset] = measure(workload, flags.rounds, backends, bool(gpus))
        if flags.output:
            storage.write_json(flags.output, results)
    print(report(results), end="")
