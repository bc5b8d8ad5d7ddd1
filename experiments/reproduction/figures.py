"""The project's own figures, from its records."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spanreader import storage
from spanreader.experiments.published import KING, PAPERS
from spanreader.experiments.reproduction import selecting
from spanreader.experiments.study.figures import plot_breakdowns
from spanreader.experiments.study.records import LENGTHS_FILE, Records, whole_history
from spanreader.experiments.study.variants import Variant, fold
from spanreader.plotting import COLOURS, MARKERS, new_figure
from spanreader.training.curves import plot_histories

# These are the training curves that each report compares, and our own.
_COMPARISONS = {
    "curves-modelling": ["bigru", "bigru_bilstm"],
    "curves-attention": ["bigru_bilstm", "bigru_bidaf"],
    "curves-batch-size": ["bigru_bidaf", "bigru_bidaf_batch_25", "bigru_bidaf_batch_12"],
    "curves-fast-reader": ["fast_reader", "fast_reader_8_minutes"],
}


def record_figures(records: Records, results_dir: Path) -> dict[str, Figure]:
    """Every figure whose runs are all recorded."""
    variants = fold(records)
    figures = {
        name: plot_histories({run: [records[run]["history"]] for run in runs})
        for name, runs in _COMPARISONS.items()
        if all(run in records for run in runs)
    }
    if seeds := [records[name]["history"] for name in selecting.SEEDS if name in records]:
        figures["curves-sos"] = plot_histories({"sos": seeds})
    for name, rows in (("curves-papers", list(PAPERS)), ("curves-shipped", ["shipped"])):
        if best := selecting.best_of_rows(variants, rows):
            histories = {x.name: [whole_history(run, records) for run in x.runs] for x in best}
            figures[name] = plot_histories(histories)
    if king := {name: [records[name]] for name in KING if name in records}:
        figures["f1-by-question"] = plot_breakdowns(king)
    if ablations := selecting.ablations(variants):
        figures["ablations"] = _plot_ablations(ablations, selecting.noise(variants))
    if (results_dir / LENGTHS_FILE).exists():
        figures["lengths"] = _plot_lengths(storage.read_json(results_dir / LENGTHS_FILE))
    return figures


def _plot_ablations(ablations: Sequence[Variant], noise: float) -> Figure:
    figure = new_figure(1.3 + 0.28 * len(ablations))
    axes = figure.subplots()
    axes.axvspan(-noise, noise, color="0.88", label="Taken as noise")
    axes.axvline(0, color="0.4", linewidth=0.8)
    names = [each.name for each in ablations]
    rules = {"argmax": "Separate argmax", "search": "Span search"}
    for index, (rule, label) in enumerate(rules.items()):
        gains = [selecting.gain(each, "dev", rule) for each in ablations]
        axes.plot(gains, names, MARKERS[index], color=COLOURS[index], alpha=0.8, label=label)
    axes.set(xlabel="Change in dev F1", ylim=(len(names) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _plot_lengths(histograms: Mapping[str, Sequence[int]]) -> Figure:
    figure = new_figure(2.8)
    for axes, (name, counts) in zip(figure.subplots(1, 3), histograms.items(), strict=True):
        width = 1 + len(counts) // 80
        bins = np.arange(0, len(counts) + width, width) - 0.5
        axes.hist(range(len(counts)), bins, weights=counts, color=COLOURS[0])
        axes.set(xlabel=f"Tokens in the {name}", ylabel="Training questions")
    return figure
