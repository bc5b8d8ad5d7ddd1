"""Line breaks, lists, tables and headings: as tokens, as limits of an answer, and in training."""

import numpy as np
import pytest

from spanreader.inference.search import Reading
from spanreader.preprocessing.augment.layouts import MARKS, Layouts
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.text.tokens import TokenTable, is_blank, token_offsets

LONG = "a line that is as long as wrapped lines are"


def spelled(text):
    table = TokenTable.of([text], "words-3")
    assert table[text].offsets.tolist() == list(map(list, token_offsets(text, "words-3")))
    return " ".join(table.forms[form] for form in table[text].forms)


@pytest.mark.parametrize("newline", ["\n", "\r\n", " \n  "])
def test_a_line_break_is_a_token_unless_the_line_was_only_wrapped(newline):
    def tokens(text):
        return spelled(text.replace("\n", newline))

    assert tokens("\nWifi\nsunflower\n\n") == "Wifi ¶ sunflower"
    assert tokens(f"{LONG}\nNew York") == f"{LONG} New York"
    for following in ("\nNext", "- item", "2. item", "Due date: May"):
        assert tokens(f"{LONG}\n{following}").startswith(f"{LONG} ¶ ")
    assert is_blank(blank := "\u200b\n\n\u200b") and tokens(blank) == ""


@pytest.mark.parametrize("tokenizer", ["words-1", "words-3"])
def test_no_answer_crosses_a_heading_an_item_or_a_cell(tokenizer):
    passage = "Bins\n\nred bin\nblue | green"
    offsets = np.array(token_offsets(passage, tokenizer))
    answers = Reading(passage, offsets, *np.zeros((2, len(offsets)))).best_spans(15, 99)
    assert {x.text for x in answers} == {"Bins", "red", "bin", "red bin", "blue", "green"}
    assert sum(x.score for x in answers) == pytest.approx(1)


def test_a_layout_keeps_the_answer_beside_its_label_or_has_neither():
    passage = "It came in 1994 . Ada ran it ."
    questions = ["? ferry built ?", "? captain named ?"]
    table = TokenTable.of([passage, *questions, *MARKS], "words-3")
    pairs = [
        Pair(table[passage].forms, table[question].forms, (span,))
        for question, span in zip(questions, [(3, 3), (5, 5)], strict=True)
    ]
    (rows,) = Layouts(table.forms, pairs, True).laid_out([pairs[:1] * 400], 0.9, 0, 0)
    texts = set()
    for row in rows:
        texts.add(text := " ".join(table.forms[form] for form in row.passage))
        assert [table.forms[x] for x in row.answer] == ["1994"] if row.spans else "1994" not in text
    assert texts > {
        "ferry built ¶ 1994",
        "captain named : Ada | ferry built : 1994",
        "- ferry built : 1994 ¶ - captain named : Ada",
        "captain named : Ada",
        "It came in 1994 ¶ - Ada ran it",
    }
