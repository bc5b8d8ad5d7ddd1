"""Figures from the records, and attention heat maps from a saved reader."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spanreader.experiments.ablations import Ablation, noise, recorded_ablations, seed_spread
from spanreader.experiments.intervals import ANSWER_LENGTHS, QUESTION_WORDS
from spanreader.experiments.published import KING, PAPERS, PUBLISHED, REPORTS
from spanreader.experiments.records import Records
from spanreader.training.curves import COLOURS, MARKERS, plot_histories

if TYPE_CHECKING:
    from spanreader.inference.reader import Reader

# The training curves that each report compares, and our own.
_COMPARISONS = {
    "curves-sos": ["sos"],
    "curves-modelling": ["bigru", "bigru_bilstm"],
    "curves-attention": ["bigru_bilstm", "bigru_bidaf"],
    "curves-batch-size": ["bigru_bidaf", "bigru_bidaf_batch_25", "bigru_bidaf_batch_12"],
    "curves-fast-reader": ["fast_reader", "fast_reader_8_minutes"],
    "curves-shipped": ["fast_reader_shipped"],
}


def record_figures(records: Records) -> dict[str, Figure]:
    """Every figure whose runs are all recorded."""
    figures = {
        name: plot_histories({run: records[run]["history"] for run in runs})
        for name, runs in _COMPARISONS.items()
        if all(run in records for run in runs)
    }
    if presets := {name: records[name] for name in REPORTS if name in records}:
        figures["f1-by-minutes"] = plot_f1_by_minutes(presets)
    if king := {name: records[name] for name in KING if name in records}:
        figures["f1-by-question"] = plot_breakdowns(king)
    if papers := {name: records[name]["history"] for name in PAPERS if name in records}:
        figures["curves-papers"] = plot_histories(papers)
    if ablations := recorded_ablations(records):
        figures["ablations"] = plot_ablations(ablations, noise(seed_spread(records)))
    return figures


def plot_ablations(ablations: Sequence[Ablation], margin: float) -> Figure:
    figure = _figure(1.3 + 0.28 * len(ablations))
    axes = figure.subplots()
    axes.axvspan(-margin, margin, color="0.88", label="Taken as noise")
    axes.axvline(0, color="0.4", linewidth=0.8)
    names = [ablation.experiment.name for ablation in ablations]
    for index, (rule, label) in enumerate(
        {"argmax": "Separate argmax", "search": "Span search"}.items()
    ):
        gains = [ablation.gain("dev", rule) for ablation in ablations]
        axes.plot(gains, names, MARKERS[index], color=COLOURS[index], alpha=0.8, label=label)
    axes.set(xlabel="Change in dev F1", ylim=(len(names) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_lengths(histograms: Mapping[str, Sequence[int]]) -> Figure:
    figure = _figure(2.8)
    for axes, (name, counts) in zip(figure.subplots(1, 3), histograms.items(), strict=True):
        width = 1 + len(counts) // 80
        bins = np.arange(0, len(counts) + width, width) - 0.5
        axes.hist(range(len(counts)), bins, weights=counts, color=COLOURS[0])
        axes.set(xlabel=f"Tokens in the {name}", ylabel="Training questions")
    return figure


def plot_f1_by_minutes(records: Records) -> Figure:
    figure = _figure(4)
    axes = figure.subplots()
    for name, record in records.items():
        core_minutes = [row["minutes"] * record["cores"] for row in record["history"]]
        _line(axes, name, core_minutes, [row["validation_f1"] for row in record["history"]])
    axes.set(xlabel="Training minutes x cores", ylabel="Validation F1 with span search (%)")
    axes.set_xlim(left=0)
    figure.legend(loc="outside right center")
    return figure


def plot_breakdowns(records: Records) -> Figure:
    figure = _figure(3.8)
    panels = [
        ("by_question_word", QUESTION_WORDS, "Question word", ""),
        ("by_answer_length", ANSWER_LENGTHS, "Words in the gold answer", "-"),
    ]
    for axes, (key, groups, label, line) in zip(
        figure.subplots(1, 2, sharey=True), panels, strict=True
    ):
        nudges = np.linspace(-0.3, 0.3, len(records)) * (not line)  # so that ties show
        for nudge, (name, record) in zip(nudges, records.items(), strict=True):
            scores = record["scores"]["dev"][record["main"]][key]
            f1 = [scores[group]["f1"] if group in scores else np.nan for group in groups]
            _line(axes, name, [place + nudge for place in range(len(groups))], f1, line)
        axes.set_xticks(range(len(groups)), groups)
        axes.set(xlabel=label, ylabel="Dev F1 (%)")
        axes.label_outer()
    figure.legend(axes.lines, records, loc="outside lower center", ncols=5)
    return figure


def plot_attention(reader: "Reader", question: str, passage: str) -> Figure:
    """The weight that each passage word gives each question word, in the first window."""
    network = reader._only_network("An attention map")
    window = slice(network.config.max_passage_tokens)
    question_tokens, passage_tokens, weights = network.attention(question, passage, window)
    size = (max(5, 1.8 + 0.22 * len(passage_tokens)), 1.8 + 0.22 * len(question_tokens))
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(weights.T, cmap="cividis", aspect="auto"), label="Weight")
    axes.set_xticks(range(len(passage_tokens)), passage_tokens, rotation=90, parse_math=False)
    axes.set_yticks(range(len(question_tokens)), question_tokens, parse_math=False)
    axes.set(xlabel="Passage", ylabel="Question")
    return figure


def _figure(height: float) -> Figure:
    return Figure(figsize=(9, height), dpi=110, layout="constrained")


def _line(axes: Axes, name: str, x: Sequence, y: Sequence[float], line: str = "-") -> None:
    """Each preset has the same colour and marker in every figure."""
    index = list(PUBLISHED).index(name) if name in PUBLISHED else len(axes.lines)
    colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
    axes.plot(x, y, linestyle=line, color=colour, marker=marker, markersize=5, label=name)
    axes.grid(visible=True, alpha=0.3)
