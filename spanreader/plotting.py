"""A Matplotlib figure that shows itself in a notebook, and needs no pyplot."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """Jupyter can draw a plain `Figure` only after pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()
