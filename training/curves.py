"""Training curves."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from spanreader.storage import PathLike
from spanreader.training.run_folder import History, load_history

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "osD^vP*Xh<>"
_PANELS = {"loss": "Loss", "f1": "F1 (%)", "exact_match": "Exact match (%)"}


def plot_curves(*run_dirs: PathLike) -> Figure:
    """Loss, F1 and EM of each run, on validation and on a sample of its training data."""
    return plot_histories({str(run_dir): load_history(run_dir) for run_dir in run_dirs})


def plot_histories(histories: Mapping[str, History]) -> Figure:
    figure = Figure(figsize=(9, 3.4), dpi=110, layout="constrained")
    for axes, (measure, label) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for index, history in enumerate(histories.values()):
            epochs = [row["epoch"] for row in history]
            for part, line in (("validation", "-"), ("train", "--")):
                axes.plot(
                    epochs,
                    [row[f"{part}_{measure}"] for row in history],
                    linestyle=line,
                    color=COLOURS[index % len(COLOURS)],
                    marker=MARKERS[index % len(MARKERS)],
                    markerfacecolor=None if part == "validation" else "white",
                    markersize=4,
                )
        axes.set(xlabel="Epochs", ylabel=label)
        axes.grid(alpha=0.3)
    labels = [f"{name}: {part}" for name in histories for part in ("validation", "train")]
    legend = figure.legend(
        axes.lines, labels, loc="outside lower center", ncols=min(3, max(2, len(histories)))
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a run's name is not a formula
    return figure
