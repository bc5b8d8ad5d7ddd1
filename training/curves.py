"""Training curves."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from spanreader.errors import UserError
from spanreader.plotting import add_legend, line_style, new_figure
from spanreader.training.run_folder import History

_PANELS = {"loss": "Loss", "f1": "F1 (%)", "exact_match": "Exact match (%)"}
_PARTS: dict[str, Literal["-", "--"]] = {"validation": "-", "train": "--"}
_MOST_WITH_TRAIN = 3  # With more runs, the training lines would hide the validation lines.


def plot_histories(
    seeds: Mapping[str, Sequence[History]], ax: Axes | Sequence[Axes] | None = None
) -> Figure:
    """Each name gets one line, the mean of its seeds, in a band from the lowest to the highest.

    `ax` is one Axes, for F1, or three, for the loss, F1 and exact match.
    """
    panels = list(np.ravel(np.array(new_figure(3).subplots(1, 3) if ax is None else ax)))
    if len(panels) not in (1, 3):
        raise UserError(f"ax must be one Axes or three, not {len(panels)}.")
    parts = list(_PARTS)[: 2 if len(seeds) <= _MOST_WITH_TRAIN else 1]
    for axes, measure in zip(panels, _PANELS if panels[1:] else ["f1"], strict=True):
        for number, histories in enumerate(seeds.values()):
            for part in parts:
                epochs, values = _at_common_epochs(histories, f"{part}_{measure}")
                style = line_style(number) | ({"mfc": "white"} if part == "train" else {})
                axes.plot(epochs, values.mean(axis=0), linestyle=_PARTS[part], **style)
                if len(histories) > 1:
                    band = {"color": style["color"], "alpha": 0.2, "linewidth": 0}
                    axes.fill_between(epochs, values.min(axis=0), values.max(axis=0), **band)
        label = _PANELS[measure]
        axes.set(xlabel="Epochs", ylabel=label if parts[1:] else f"{label} on validation")
        axes.grid(alpha=0.3)

    names = [f"{name} ({len(x)} seeds)" if x[1:] else name for name, x in seeds.items()]
    handles = [Line2D([], [], **line_style(number)) for number in range(len(seeds))]
    if parts[1:]:
        names += ["validation", "training sample"]
        handles += [Line2D([], [], color="0.5", linestyle=line) for line in _PARTS.values()]
    figure = panels[0].figure.figure
    add_legend(figure if ax is None else panels[-1], handles, names)
    return figure


def _at_common_epochs(histories: Sequence[History], key: str) -> tuple[np.ndarray, np.ndarray]:
    """Seeds that are budgeted in minutes validate at different epochs. The shortest sets them."""
    epochs = np.array([row["epoch"] for row in min(histories, key=lambda x: x[-1]["epoch"])])
    curves = (np.transpose([(row["epoch"], row[key]) for row in each]) for each in histories)
    return epochs, np.array([np.interp(epochs, x, y) for x, y in curves])
