"""Figures from the project's records, and from a user's study."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spanreader.evaluation.groups import ANSWER_LENGTHS, QUESTION_WORDS
from spanreader.experiments.reproduction.ablations import (
    Ablation,
    noise,
    recorded_ablations,
    seed_spread,
)
from spanreader.experiments.reproduction.published import KING, PAPERS, REPORTS
from spanreader.experiments.reproduction.tables import best_of_rows
from spanreader.experiments.study.records import Record, Records, whole_history
from spanreader.experiments.study.variants import Variant, differing_settings
from spanreader.training.curves import COLOURS, MARKERS, plot_histories

# The training curves that each report compares, and our own.
_COMPARISONS = {
    "curves-sos": ["sos"],
    "curves-modelling": ["bigru", "bigru_bilstm"],
    "curves-attention": ["bigru_bilstm", "bigru_bidaf"],
    "curves-batch-size": ["bigru_bidaf", "bigru_bidaf_batch_25", "bigru_bidaf_batch_12"],
    "curves-fast-reader": ["fast_reader", "fast_reader_8_minutes"],
    "curves-shipped": ["fast_reader_shipped", "fast_reader_real_use"],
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
    if king := {name: [records[name]] for name in KING if name in records}:
        figures["f1-by-question"] = plot_breakdowns(king)
    if papers := best_of_rows(records, list(PAPERS)):
        histories = {name: whole_history(x, records) for name, x in papers.items()}
        figures["curves-papers"] = plot_histories(histories)
    if ablations := recorded_ablations(records):
        figures["ablations"] = plot_ablations(ablations, noise(seed_spread(records)))
    return figures


def study_figures(variants: Sequence[Variant]) -> dict[str, Figure]:
    """The first seed's curves and the breakdowns of what was chosen, and each sweep."""
    chosen, figures = [each for each in variants if each.chosen] or variants, {}
    if histories := {each.title: each["history"] for each in chosen if each["history"]}:
        figures["runs"] = plot_histories(histories)
    if scored := {x.title: x.runs for x in variants if x.chosen and x.scores("dev")}:
        figures["f1-by-question"] = plot_breakdowns(scored)
    # Run folders name no sweep, so whatever differs among them counts as swept.
    plain = [each for each in variants if each.settings and not each["entry"]]
    keys = differing_settings(plain)
    points = [(x, x["swept"]) for x in variants if x["swept"]]
    points += [(x, {key: x.settings.get(key) for key in keys}) for x in plain]
    for key in dict.fromkeys(key for _, swept in points for key in swept):
        figures[f"sweep-{key}"] = plot_sweep(key, points)
    return figures


def plot_sweep(key: str, points: Sequence[tuple[Variant, Mapping[str, Any]]]) -> Figure:
    """Validation F1 against one setting, with a line for each entry and value of the others."""
    lines: dict[str, list[tuple[Any, Variant]]] = {}
    for variant, swept in points:
        if key in swept:
            others = [f"{name}={x}" for name, x in swept.items() if name != key]
            label = ", ".join(filter(None, [variant["entry"], *others]))
            lines.setdefault(label or "Runs", []).append((swept[key], variant))
    values = list(dict.fromkeys(value for line in lines.values() for value, _ in line))
    numeric = all(type(value) in (int, float) for value in values)
    places = {value: value if numeric else place for place, value in enumerate(values)}
    figure = _figure(4)
    axes = figure.subplots()
    for label, line in lines.items():
        line.sort(key=lambda point: places[point[0]])
        x, seeds = [places[value] for value, _ in line], [v.scores("validation") for _, v in line]
        colour = _line(axes, label, x, list(map(statistics.mean, seeds)), "-" * numeric)
        for place, scores in zip(x, seeds, strict=True):
            axes.scatter([place] * len(scores), scores, s=10, color=colour, alpha=0.5)
    if numeric and 0 < 3 * min(values) <= max(values):
        axes.set_xscale("log")
    axes.set_xticks(list(places.values()), list(map(str, places)), parse_math=False)
    axes.minorticks_off()
    axes.set(xlabel=key, ylabel="Validation F1 (%): the mean, and each seed")
    _legend(figure, axes, lines, min(3, len(lines)))
    return figure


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


def plot_breakdowns(records: Mapping[str, Sequence[Record]]) -> Figure:
    """Each name's mean over its seeds."""
    figure = _figure(3.8)
    panels = [
        ("by_question_word", QUESTION_WORDS, "Question word", ""),
        ("by_answer_length", ANSWER_LENGTHS, "Words in the gold answer", "-"),
    ]
    for axes, (key, groups, label, line) in zip(
        figure.subplots(1, 2, sharey=True), panels, strict=True
    ):
        reach = 0 if line else min(0.3, 0.05 * (len(records) - 1))  # so that ties show
        nudges = np.linspace(-reach, reach, len(records))
        for nudge, (name, seeds) in zip(nudges, records.items(), strict=True):
            scores = [seed["scores"]["dev"][seed["main"]][key] for seed in seeds]
            f1 = [np.mean([x[g]["f1"] if g in x else np.nan for x in scores]) for g in groups]
            _line(axes, name, [place + nudge for place in range(len(groups))], f1, line)
        axes.set_xticks(range(len(groups)), groups)
        axes.set(xlabel=label, ylabel="Dev F1 (%)", xlim=(-0.5, len(groups) - 0.5))
        axes.label_outer()
    _legend(figure, axes, records, max(1, 100 // max(len(name) + 2 for name in records)))
    return figure


def _figure(height: float) -> Figure:
    return Figure(figsize=(9, height), dpi=110, layout="constrained")


def _line(axes: Axes, name: str, x: Sequence, y: Sequence[float], line: str = "-") -> str:
    """Returns its colour."""
    index = len(axes.lines)
    colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
    axes.plot(x, y, linestyle=line, color=colour, marker=marker, markersize=5, label=name)
    axes.grid(visible=True, alpha=0.3)
    return colour


def _legend(figure: Figure, axes: Axes, names: Iterable[str], columns: int) -> None:
    legend = figure.legend(axes.lines, names, loc="outside lower center", ncols=columns)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a run's name is not a formula
