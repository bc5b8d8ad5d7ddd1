"""Figures of a study, or of any runs."""

import os
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spanreader.errors import UserError
from spanreader.evaluation.groups import ANSWER_LENGTHS, QUESTION_WORDS
from spanreader.experiments.study.collecting import collect_records
from spanreader.experiments.study.records import Record
from spanreader.experiments.study.variants import Variant, differing_settings, fold
from spanreader.plotting import add_legend, line_style, new_figure
from spanreader.storage import PathLike
from spanreader.training.curves import plot_histories


def plot_curves(*run_dirs: PathLike, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    """The loss, F1 and exact match of runs over their training.

    Runs that differ only in their seed make one line with a band. Up to three lines also show their
    scores on a sample of the training data.

    Args:
        run_dirs: run folders, records, or folders of those.
        ax: one Axes, for F1, or three, for all panels. Unset: a new figure.
    """
    variants = [each for each in fold(collect_records(run_dirs)) if each["history"]]
    if not variants:
        raise UserError("None of these has a training history. Name a run folder or its record.")
    shared = os.path.commonprefix([each.name for each in variants])  # noqa: RUF071
    folder = shared[: shared.rfind("/") + 1]
    seeds = {x.name.removeprefix(folder): [run["history"] for run in x.runs] for x in variants}
    return plot_histories(seeds, ax)


def study_figures(variants: Sequence[Variant]) -> dict[str, Figure]:
    """The curves and the breakdowns of what was chosen, and each sweep."""
    chosen, figures = [each for each in variants if each.chosen] or variants, {}
    if histories := {x.title: [run["history"] for run in x.runs] for x in chosen if x["history"]}:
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
    figure = new_figure(3.8)
    axes = figure.subplots()
    for line in lines.values():
        line.sort(key=lambda point: places[point[0]])
        x, seeds = [places[value] for value, _ in line], [v.scores("validation") for _, v in line]
        colour = _line(axes, x, list(map(statistics.mean, seeds)), "-" * numeric)
        for place, scores in zip(x, seeds, strict=True):
            axes.scatter([place] * len(scores), scores, s=10, color=colour, alpha=0.5)
    if numeric and 0 < 3 * min(values) <= max(values):
        axes.set_xscale("log")
    axes.set_xticks(list(places.values()), list(map(str, places)), parse_math=False)
    axes.minorticks_off()
    axes.set(xlabel=key, ylabel="Validation F1 (%): the mean, and each seed")
    add_legend(figure, list(axes.lines), list(lines))
    return figure


def plot_breakdowns(records: Mapping[str, Sequence[Record]]) -> Figure:
    """Each name's mean over its seeds."""
    figure = new_figure(3.4)
    panels = [
        ("by_question_word", QUESTION_WORDS, "Question word", ""),
        ("by_answer_length", ANSWER_LENGTHS, "Words in the gold answer", "-"),
    ]
    for axes, (key, groups, label, line) in zip(
        figure.subplots(1, 2, sharey=True), panels, strict=True
    ):
        reach = 0 if line else min(0.3, 0.05 * (len(records) - 1))  # so that ties show
        nudges = np.linspace(-reach, reach, len(records))
        for nudge, seeds in zip(nudges, records.values(), strict=True):
            scores = [seed["scores"]["dev"][seed["main"]][key] for seed in seeds]
            f1 = [np.mean([x[g]["f1"] if g in x else np.nan for x in scores]) for g in groups]
            _line(axes, [place + nudge for place in range(len(groups))], f1, line)
        axes.set_xticks(range(len(groups)), groups)
        axes.set(xlabel=label, ylabel="Dev F1 (%)", xlim=(-0.5, len(groups) - 0.5))
        axes.label_outer()
    add_legend(figure, list(axes.lines), list(records))
    return figure


def _line(axes: Axes, x: Sequence, y: Sequence[float], line: str) -> str:
    """Returns its colour."""
    style = line_style(len(axes.lines))
    axes.plot(x, y, linestyle=line, **style)
    axes.grid(visible=True, alpha=0.3)
    return str(style["color"])
