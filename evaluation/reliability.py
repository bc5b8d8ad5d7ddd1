"""How well an answer's confidence tells right from wrong."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from spanreader import storage
from spanreader.errors import UserError
from spanreader.extras import requiring_extra

_BINS = 10

Bins = Sequence[dict[str, float]]


def roc_area(positives: ArrayLike, negatives: ArrayLike) -> float:
    """The chance that a positive has a higher number than a negative. A tie counts half."""
    ordered = np.sort(negatives)
    below = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(np.mean(below) / 2 / len(ordered))


def reliability(confidences: Sequence[float], right: Sequence[bool]) -> Bins:
    """For each tenth of the scale with answers: their count, mean confidence and share right."""
    said, was = np.array(confidences), np.array(right)
    bins = _bin_of(said)
    return [
        {
            "answers": int(np.sum(bins == each)),
            "confidence": float(said[bins == each].mean()),
            "right": float(was[bins == each].mean()),
        }
        for each in np.unique(bins)
    ]


def calibration_error(bins: Bins) -> float:
    gaps = [abs(each["confidence"] - each["right"]) for each in bins]
    return float(np.average(gaps, weights=[each["answers"] for each in bins]))


def check_plot(path: storage.PathLike) -> None:
    """Refuses before the work what `plot_reliability` would fail on after it."""
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UserError(f"Cannot draw {path}. End its name in .png, .pdf or .svg.")
    with requiring_extra("training", "A plot"):
        import matplotlib  # noqa: F401


def plot_reliability(path: storage.PathLike, bins: Bins, label: str = "confidence") -> None:
    from matplotlib.figure import Figure

    said, right, counts = (
        np.array([x[key] for x in bins]) for key in ("confidence", "right", "answers")
    )
    figure = Figure(figsize=(4.6, 5.2), dpi=110, layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    top.plot([0, 1], [0, 1], "--", color="0.6", label="Perfect")
    top.plot(said, right, "o-", color="#0072B2", clip_on=False, label="This reader")
    title = f"Expected calibration error: {calibration_error(bins):.3f}"
    top.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share of answers that are right", title=title)
    top.grid(alpha=0.3)
    top.legend(loc="upper left")
    bottom.bar(
        _bin_of(said) / _BINS, counts, 1 / _BINS, align="edge", color="#0072B2", edgecolor="white"
    )
    bottom.set(xlabel=label.capitalize(), ylabel="Answers")
    with storage.replacing(Path(path).expanduser()) as partial:
        figure.savefig(partial, format=Path(path).suffix[1:].lower())


def _bin_of(confidences: np.ndarray) -> np.ndarray:
    return np.minimum((confidences * _BINS).astype(int), _BINS - 1)
