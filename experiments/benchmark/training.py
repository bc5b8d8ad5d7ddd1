"""The presets' speed beside stock Keras and PyTorch, on the CPU or on a GPU."""

import contextlib
import importlib.util
import logging
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

from spanreader import runtime
from spanreader.experiments.benchmark.arithmetic import native_flop, training_flop
from spanreader.experiments.benchmark.contenders import (
    SIXTEEN_BITS,
    Tasks,
    keras_reader,
    matrix_peak,
    torch_reader,
)
from spanreader.experiments.benchmark.process import Contender
from spanreader.experiments.benchmark.report import spread
from spanreader.experiments.benchmark.workload import Workload
from spanreader.experiments.study.table_formats import from_rows, markdown

log = logging.getLogger(__name__)

OURS, STOCK = "ours", "stock Keras"


def measure(
    workload: Workload, rounds: int, backends: Sequence[str], on_gpu: bool
) -> dict[str, Any]:
    """Stock Keras runs on the first backend. Arithmetic is counted with TensorFlow on a CPU."""
    makers = _makers(workload, backends, on_gpu)
    counts_arithmetic = backends[0] == "tensorflow" and not on_gpu
    measured: dict[str, Any] = {}
    with contextlib.ExitStack() as stack:
        contenders = {
            name: stack.enter_context(contextlib.closing(Contender(name, make)))
            for name, make in (
                makers | ({"peak": matrix_peak} if counts_arithmetic else {})
            ).items()
        }
        if counts_arithmetic:
            runtime.start_keras(tuned=False)
            measured["flop_per_example"] = training_flop(workload)
            measured["native_flop_per_example"] = native_flop(workload)
        for contender in contenders.values():
            contender.await_warm_up()
        tasks = dict.fromkeys(task for each in contenders.values() for task in each.rates)
        for _ in range(rounds):
            for task in tasks:
                for contender in contenders.values():
                    contender.time_round(task)
    if counts_arithmetic:
        measured["peak_flops"] = contenders.pop("peak").rates
    rates = {name: {**x.rates, "peak_bytes": x.peak_bytes} for name, x in contenders.items()}
    return measured | {"contenders": {name: x for name, x in rates.items() if "train" in x}}


def _makers(
    workload: Workload, backends: Sequence[str], on_gpu: bool
) -> dict[str, Callable[[], Tasks]]:
    first, *others = backends
    makers = {OURS: partial(keras_reader, workload, first)}
    makers |= {f"{OURS}, on {name}": partial(keras_reader, workload, name) for name in others}
    if first == "tensorflow" and not on_gpu:
        makers[f"{OURS}, {SIXTEEN_BITS}"] = partial(makers[OURS], sixteen_bits=True)
    makers[STOCK] = partial(makers[OURS], stock=True)
    if workload.config.preset != "bidaf":
        return dict(makers)
    if not importlib.util.find_spec("torch"):
        log.warning("PyTorch is left out. Install the 'benchmark' extra to compare with it.")
        return dict(makers)
    peers = {"usual": dict(packed=True, bucketed=False)}
    peers |= {"packed, in buckets": dict(packed=True)} if on_gpu else {}
    peers |= {"fastest": {}} | ({} if on_gpu else {f"fastest, {SIXTEEN_BITS}": dict(bfloat16=True)})
    library = "PyTorch with cuDNN" if on_gpu else "PyTorch"
    return {
        **makers,
        **{f"{library}, {name}": partial(torch_reader, workload, **x) for name, x in peers.items()},
    }


def report(results: dict[str, Any]) -> str:
    rows = [
        {"Preset": name if path == OURS else "", "Path": path} | _cells(measured, path)
        for name, measured in results["presets"].items()
        for path in measured["contenders"]
    ]
    lines = [f"{results['machine']}. Vectors: {results['vectors']}."]
    if peaks := [_peak(x, OURS) / 1e9 for x in results["presets"].values() if "peak_flops" in x]:
        lines.append(f"Matrix-product peak in float32: {spread(peaks)} GFLOP/s.")
    lines.append(
        f"Examples a second: the median of {results['rounds']} rounds (lowest to highest)."
    )
    return "\n".join([*lines, "", markdown(from_rows(rows))])


def _cells(measured: dict[str, Any], path: str) -> dict[str, str]:
    rates, stock, cells = measured["contenders"][path], measured["contenders"][STOCK], {}
    for task, column in (("train", "Training"), ("answer", "Answering")):
        if task in rates:
            cells[column] = spread(rates[task])
            cells[f"{column} x stock"] = f"{median(rates[task]) / median(stock[task]):.1f}"
    if "peak_flops" in measured:
        count = measured["native_flop_per_example" if path.startswith(OURS) else "flop_per_example"]
        cells["Training's share of peak"] = (
            f"{median(rates['train']) * count / _peak(measured, path):.0%}"
        )
    return cells | {"Host GiB": f"{rates['peak_bytes'] / 2**30:.1f}"}


def _peak(measured: dict[str, Any], path: str) -> float:
    """The best round of the fastest product that a path's precision allows."""
    products = measured["peak_flops"].items()
    return float(max(max(x) for name, x in products if name != SIXTEEN_BITS or name in path))
