"""The papers' readers that come with the package."""

import re

import pytest

from spanreader import Reader
from spanreader.inference.saved import TRAINED_FOLDER, TRAINED_NAMES
from tests.helpers import ROOT
from tests.processes import python


def test_together_they_take_under_12_megabytes():
    files = sorted(TRAINED_FOLDER.iterdir())
    assert [file.stem for file in files] == ["bidaf", "dcn", "match_lstm", "mpcm", "sos"]
    assert sum(file.stat().st_size for file in files) < 12e6


@pytest.mark.parametrize("name", TRAINED_NAMES)
def test_each_answers_attends_and_names_its_record_and_vectors(name):
    reader = Reader.load(name)
    question, passage = "When was the mill finished?", "The mill in Graz was finished in 1892."
    assert reader.config.preset == name
    assert reader.answer(question, passage).text == "1892"
    assert reader.attention(question, passage).weights.shape == (9, 6)
    assert (ROOT / "experiments/results" / reader.record / "run.json").is_file()
    assert {x["name"] for x in reader.learned_from if x["flag"] == "glove"} == {"shipped.200d.npz"}


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_manuals_five_lines_draw_two_attentions_side_by_side():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/answering.md").read_text(), re.S)[1], {})
    assert [ax.get_title() for ax in plt.gcf().axes if ax.images] == ["bidaf", "dcn"]
    plt.close()


def test_asking_all_five_does_not_look_like_retracing_to_tensorflow():
    code = f"""import spanreader
for name in {TRAINED_NAMES}:
    spanreader.Reader.load(name).answer("Who left?", "Ada left.")"""
    assert "retracing" not in python("-c", code).stderr
