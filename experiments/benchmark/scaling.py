"""How time and memory grow with the data, the passage and the batch, each in a new process."""

import contextlib
import itertools
import json
import logging
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from spanreader import runtime
from spanreader.experiments.benchmark.contenders import Tasks
from spanreader.experiments.benchmark.process import Contender, peak_bytes
from spanreader.experiments.study.table_formats import Table
from spanreader.models.presets import preset
from spanreader.preprocessing.batches import training_batches
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.pairs import Pair
from spanreader.training.data import Sources, TrainingData, prepare_data

Seconds = dict[str, float]


def scaling_table(sources: Sources) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder)
        tenfold = Sources(_copies(sources.train_file, 10, cache / "tenfold.jsonl"), sources.glove)
        files = {"The training file": sources, "Ten times the training file": tenfold}
        cases: dict[str, tuple[Any, ...]] = {
            **{name: (_preprocess, each, cache) for name, each in files.items()},
            "A passage of 10,000 words": (_answer, sources, cache, 10_000),
            "A passage of 100,000 words": (_answer, sources, cache, 100_000),
            "BiDAF attention, batch 100, h 200, 600 tokens": (_train_wide, sources, cache),
        }
        rows = [["Case", "Seconds", "Peak GiB"]]
        for name, case in cases.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, peak = pool.submit(_measure, *case).result()
            times = ", ".join(f"{what} {value:.3g}" for what, value in seconds.items())
            rows.append([name, times, f"{peak / 2**30:.1f}"])
        return [*rows, *_step_rows(files, cache)]


def _step_rows(files: dict[str, Sources], cache: Path, rounds: int = 15) -> Table:
    """Timed in turn, so that a change in the machine's speed falls on both alike."""
    with contextlib.ExitStack() as stack:
        trainers = [
            stack.enter_context(contextlib.closing(Contender(name, partial(_train, each, cache))))
            for name, each in files.items()
        ]
        for trainer in trainers:
            trainer.await_warm_up()
        for _ in range(rounds):
            for trainer in trainers:
                trainer.time_round("train")
    return [
        [x.name, f"a step {1 / median(x.rates['train']):.3g}", f"{x.peak_bytes / 2**30:.1f}"]
        for x in trainers
    ]


def _copies(source: Path, count: int, target: Path) -> Path:
    """Every copy's texts differ, so that no work is shared between them."""
    examples = [example for example in read_examples(source) if example.span]
    with target.open("w", encoding="utf-8") as file:
        for copy in range(count):
            for passage, group in itertools.groupby(examples, key=lambda x: x.passage):
                questions = [
                    {
                        "id": f"{x.id}-{copy}",
                        "title": f"{x.title}-{copy}",
                        "question": x.question + " " * copy,
                        "answers": [{"text": passage[slice(*x.span)], "answer_start": x.span[0]}],
                    }
                    for x in group
                    if x.span
                ]
                print(json.dumps({"context": passage + " " * copy, "qas": questions}), file=file)
    return target


def _measure(case: Callable[..., Seconds], *arguments: Any) -> tuple[Seconds, int]:
    logging.disable(logging.WARNING)
    runtime.start_keras()
    return case(*arguments), peak_bytes()


def _seconds(action: Callable[[], Any]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _stepper(data: TrainingData, batches: Iterator[list[Pair]]) -> Callable[[], Any]:
    from spanreader.models.span_model import build_model
    from spanreader.training.steps.placement import choose_placement

    step = choose_placement(data.config).training_step(build_model(data.config, data.vectors))
    feed = step.feed(batches, data.padder)
    step(feed, 0, 1e-3)
    return lambda: step(feed, 0, 1e-3)


def _preprocess(sources: Sources, cache: Path) -> Seconds:
    prepare = partial(prepare_data, preset("sos"), sources, cache)
    return {"preprocessing": _seconds(prepare), "from the cache": _seconds(prepare)}


def _train(sources: Sources, cache: Path, steps: int = 10) -> Tasks:
    logging.disable(logging.WARNING)
    runtime.start_keras()
    data = prepare_data(preset("sos"), sources, cache)
    step = _stepper(data, training_batches(data.pairs, data.config.batch_size, 0))
    return {"train": lambda: len([step() for _ in range(steps)])}


def _answer(sources: Sources, cache: Path, words: int) -> Seconds:
    from spanreader.inference.reader import Reader
    from spanreader.models.span_model import build_model

    data = prepare_data(preset("sos"), sources, cache)
    reader = Reader.from_model(build_model(data.config, data.vectors), data.encoder)
    text = (
        word for example in itertools.cycle(data.validation) for word in example.passage.split()
    )
    passage, question = " ".join(itertools.islice(text, words)), data.validation[0].question
    reader.answer(question, question)
    return {
        "an answer": median(_seconds(lambda: reader.answer(question, passage)) for _ in range(3))
    }


def _train_wide(sources: Sources, cache: Path) -> Seconds:
    """The setting that ran Sharifzadeh out of memory, with every row at full length."""
    data = prepare_data(preset("bigru_bidaf", hidden_size=200, batch_size=100), sources, cache)
    batch = [
        Pair(np.resize(x.passage, 600), np.resize(x.question, 30), x.spans)
        for x in data.pairs[:100]
    ]
    return {"a step": _seconds(_stepper(data, itertools.repeat(batch)))}
