"""A reader's attention, as arrays and as a heat map."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from spanreader.errors import UserError, option
from spanreader.extras import requiring_extra
from spanreader.inference.network import Network
from spanreader.inference.search import Answer
from spanreader.preprocessing.text.tokens import covering
from spanreader.preprocessing.text.windows import window_holding

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from spanreader.inference.reader import Reader

_USUAL_WORDS = 40
_WORD_INCHES = 0.14  # the height of a row whose label can be read


class Attention(NamedTuple):
    """It covers the window that holds the answer, which is the whole of a short passage."""

    question_words: list[str]
    passage_words: list[str]
    offsets: np.ndarray  # (passage words, 2): each one's [start, end) in the passage
    weights: np.ndarray  # (passage words, question words)


def attention_around(answer: Answer, network: Network, question: str, passage: str) -> Attention:
    offsets = np.array(network.encoder.offsets(passage))
    first, last = covering(offsets, answer.start, answer.end)
    size = max(network.config.max_passage_tokens, last - first + 1)
    window = window_holding(first, last, len(offsets), size)
    assert window is not None
    return Attention(
        [question[start:end] for start, end in network.encoder.offsets(question)],
        [passage[start:end] for start, end in offsets[window]],
        offsets[window],
        network.attention(question, passage, window),
    )


def plot_attention(
    reader: "Reader",
    question: str,
    passage: str,
    *,
    ax: "Axes | None" = None,
    max_words: int | None = None,
) -> "Figure":
    """Draws `reader.attention` as a heat map, with the answer's words in red.

    It shows the `max_words` words of the passage that lie nearest to the answer. Unset, that is as
    many as can be read in `ax`, or 40 in a new figure.
    """
    if max_words is not None and max_words < 1:
        raise UserError(f"{option('max_words')} must be at least 1, not {max_words}.")
    answer, attention = reader.answer(question, passage), reader.attention(question, passage)
    total = len(attention.passage_words)
    if ax is None:
        count = min(total, max_words or _USUAL_WORDS)
        ax = _new_axes(count, len(attention.question_words))
    else:
        count = min(total, max_words or max(1, int(ax.bbox.height / ax.figure.dpi / _WORD_INCHES)))
    first, last = covering(attention.offsets, answer.start, answer.end)
    top = int(np.clip(min(first, (first + last + 1 - count) // 2), 0, total - count))
    shown = slice(top, top + count)

    image = ax.imshow(attention.weights[shown], cmap="cividis", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Weight")
    text: dict[str, Any] = {"fontsize": 8, "parse_math": False}  # "$" must not start a formula
    ax.set_xticks(range(len(attention.question_words)), attention.question_words, **text)
    ax.set_yticks(range(count), attention.passage_words[shown], **text)
    ax.tick_params("x", labelrotation=90)
    for label in ax.get_yticklabels()[first - top : last - top + 1]:
        label.set(color="#B22222", fontweight="bold")
    part = "" if count == total else f": the {count} words nearest to the answer"
    ax.set(xlabel="Question", ylabel=f"Passage{part}")
    ax.set_title(reader.name, parse_math=False)
    return cast("Figure", ax.figure.figure)  # the whole figure, also if `ax` is in a subfigure


def _new_axes(rows: int, columns: int) -> "Axes":
    with requiring_extra("training", "A plot"):
        from spanreader.plotting import NotebookFigure

    size = (2.6 + 0.25 * columns, 1.6 + _WORD_INCHES * max(rows, 10))
    return NotebookFigure(figsize=size, dpi=110, layout="constrained").add_subplot()
