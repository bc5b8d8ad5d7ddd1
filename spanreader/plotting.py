"""What all figures share. Only a function that draws imports this, and with it Matplotlib."""

import io
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spanreader.outputs import printable

# The first seven are Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
COLOURS += ["#882255", "#999933", "#999999"]
MARKERS = "osD^vP*Xh<>"
WIDTH = 9  # in inches

_LEGEND_CHARACTERS, _LEGEND_ROW_HEIGHT = 110, 0.22


class NotebookFigure(Figure):
    """A notebook shows this, whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return NotebookFigure(figsize=(width, height), dpi=110, layout="constrained")


def line_style(number: int) -> dict:
    """The colour and marker of a figure's line of that number."""
    colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4}


def add_legend(owner: Figure | Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """It goes beside an Axes, or below a figure, which grows to make room for it."""
    labels = list(map(printable, names))
    if isinstance(owner, Axes):
        legend = owner.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        columns = max(1, min(len(labels), _LEGEND_CHARACTERS // (max(map(len, labels)) + 8)))
        rows = -(-len(labels) // columns)
        owner.set_figheight(owner.get_figheight() + _LEGEND_ROW_HEIGHT * rows)
        legend = owner.legend(handles, labels, loc="outside lower center", ncols=columns)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A run's name is not a formula.
