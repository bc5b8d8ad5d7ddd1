"""A saved reader beside a pretrained transformer: from text to answers, in turn."""

import contextlib
import importlib.util
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from spanreader import hub, runtime
from spanreader.errors import UserError
from spanreader.evaluation.scoring import score_texts
from spanreader.experiments.benchmark.contenders import Tasks
from spanreader.experiments.benchmark.process import Contender
from spanreader.experiments.benchmark.report import spread
from spanreader.experiments.study.table_formats import Table
from spanreader.inference.locating import is_transformer
from spanreader.inference.reader import Reader
from spanreader.preprocessing.examples import Example

PEER = "hf://distilbert/distilbert-base-cased-distilled-squad"
_ASKED_ALONE = 30  # in each round

Answerer = Callable[[Sequence[tuple[str, str]]], list[str]]


def peer_table(reader: Path, peer: str, examples: Sequence[Example], rounds: int) -> Table:
    """Each round answers its own share of the examples, and F1 is over them all."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise UserError("The peer needs PyTorch and transformers. Install the 'benchmark' extra.")
    makers = {
        "Ours": partial(_ours, reader),
        "Peer in ONNX Runtime, int8": partial(_peer, peer, onnx=True),
        "Peer in PyTorch": partial(_peer, peer, onnx=False),
    }
    with contextlib.ExitStack() as stack:
        contenders = [
            Contender(name, partial(answering_tasks, make, examples, rounds))
            for name, make in makers.items()
        ]
        for contender in contenders:
            stack.callback(contender.close)
        for contender in contenders:
            contender.await_warm_up()
        for _, task, contender in itertools.product(range(rounds), ("batch", "alone"), contenders):
            contender.time_round(task)
        return [
            ["Reader", "F1", "Questions a second", "Ours x", "One question, ms", "Ours x", "GiB"],
            *(_row(contender, contenders[0]) for contender in contenders),
        ]


def answering_tasks(
    make: Callable[[], Answerer], examples: Sequence[Example], rounds: int
) -> Tasks:
    answer, texts = make(), dict[int, str]()
    shares = itertools.cycle(range(first, len(examples), rounds) for first in range(rounds))
    pairs = [(example.question, example.passage) for example in examples]

    def batch() -> float:
        share = next(shares)
        texts.update(zip(share, answer([pairs[index] for index in share]), strict=True))
        return len(share)

    def alone() -> float:
        return len([answer([pair]) for pair in pairs[:: -(-len(pairs) // _ASKED_ALONE)]])

    def score() -> float:
        return score_texts([examples[index] for index in texts], list(texts.values()))["f1"]

    return {"batch": batch, "alone": alone, "score": score}


def _ours(path: Path) -> Answerer:
    runtime.as_script()
    return _texts(Reader.load(path))


def _peer(name: str, onnx: bool) -> Answerer:
    from spanreader.inference.backends.int8_transformer import Int8Transformer

    if not is_transformer(name):
        name = hub.PREFIX + name
    return _texts(Reader([Int8Transformer(name)]) if onnx else Reader.load(name))


def _texts(reader: Reader) -> Answerer:
    return lambda pairs: [ranking[0].text for ranking in reader.answer_batch(pairs)]


def _row(contender: Contender, ours: Contender) -> list[str]:
    def lead(task: str) -> str:
        return f"{median(ours.rates[task]) / median(contender.rates[task]):.1f}"

    return [
        contender.name,
        f"{contender.perform('score')[0]:.1f}",
        spread(contender.rates["batch"]),
        lead("batch"),
        spread([1000 / rate for rate in contender.rates["alone"]], decimals=1),
        lead("alone"),
        f"{contender.peak_bytes / 2**30:.1f}",
    ]
