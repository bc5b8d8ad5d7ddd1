"""The attention's heat map can be read, whatever the passage's length."""

import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

from spanreader import Reader, plot_attention

QUESTION = "When was the mill finished?"
FILLER = "Today forty people work there, for $5 or $6. " * 6
PASSAGES = [
    f"{FILLER}The mill was finished in 1892. {FILLER}",
    f"{FILLER * 2}It was finished in 1892",
]


@pytest.fixture(scope="module")
def reader():
    return Reader.load()


@pytest.mark.parametrize("passage", PASSAGES, ids=["middle", "end"])
@pytest.mark.parametrize("own_axes", [False, True])
def test_no_labels_overlap_and_the_answer_has_its_own_weights(reader, passage, own_axes):
    given = Figure().subplots(1, 2)[0] if own_axes else None
    figure = plot_attention(reader, QUESTION, passage, ax=given)
    figure.draw_without_rendering()
    ax = given or figure.axes[0]
    labels = ax.get_yticklabels()
    assert len(labels) > 20 and f"the {len(labels)} words nearest" in ax.get_ylabel()
    assert not any(
        a.get_window_extent().overlaps(b.get_window_extent()) for a, b in itertools.pairwise(labels)
    )
    (row,) = [number for number, x in enumerate(labels) if x.get_fontweight() == "bold"]
    attention = reader.attention(QUESTION, passage)
    assert labels[row].get_text() == "1892"
    expected = attention.weights[attention.passage_words.index("1892")]
    assert np.array_equal(ax.images[0].get_array()[row], expected)


def test_the_figure_shows_itself_without_pyplot(reader):
    figure = plot_attention(reader, QUESTION, "In 1892.")
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.axes[0].get_ylabel() == "Passage"
