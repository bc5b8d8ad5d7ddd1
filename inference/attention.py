"""A reader's attention, as arrays and as a heat map."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spanreader.extras import requiring_extra
from spanreader.inference.network import Network
from spanreader.inference.search import Answer
from spanreader.preprocessing.text.tokens import covering
from spanreader.preprocessing.text.windows import window_holding

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from spanreader.inference.reader import Reader


class Attention(NamedTuple):
    """Over one window of the passage, which is all of a short one."""

    question_words: list[str]
    passage_words: list[str]
    offsets: np.ndarray  # (passage words, 2): each one's [start, end) in the passage
    weights: np.ndarray  # (passage words, question words)


def attention_round(answer: Answer, network: Network, question: str, passage: str) -> Attention:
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


def plot_attention(reader: "Reader", question: str, passage: str) -> "Figure":
    """`reader.attention` as a heat map."""
    with requiring_extra("training", "A plot"):
        from matplotlib.figure import Figure

    question_words, passage_words, _, weights = reader.attention(question, passage)
    size = (max(5, 1.8 + 0.22 * len(passage_words)), 1.8 + 0.22 * len(question_words))
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(weights.T, cmap="cividis", aspect="auto"), label="Weight")
    axes.set_xticks(range(len(passage_words)), passage_words, rotation=90, parse_math=False)
    axes.set_yticks(range(len(question_words)), question_words, parse_math=False)
    axes.set(xlabel="Passage", ylabel="Question")
    return figure
