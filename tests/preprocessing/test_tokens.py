"""Tokens, their offsets, and the way from a gold answer to a token span."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem import PorterStemmer

from spanreader.inference.search import Reading
from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.text.stems import stem
from spanreader.preprocessing.text.tokens import TokenTable, covering, is_blank, token_offsets
from spanreader.preprocessing.vectors.vocabulary import PADDING, UNKNOWN, Vocabulary, spellings


def offsets_of(text):
    return TokenTable.of([text], "words-1")[text].offsets


def round_trip(passage, start, end):
    offsets = offsets_of(passage)
    first, last = covering(offsets, start, end)
    return passage[offsets[first, 0] : offsets[last, 1]]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The U.S. fleet's $1,250.75.", "The U.S. fleet 's $ 1,250.75 ."),
        ("1901\u201304, oak-framed", "1901 \u2013 04 , oak - framed"),
        ("''Ebb'' \u201cflow\u201d ship\u2019s", "' ' Ebb ' ' \u201c flow \u201d ship \u2019s"),
        ("re\u0301sume\u0301 9\xa0km\u200baway\r\n", "re\u0301sume\u0301 9 km away"),
        ("\u6e2f\u753aport \U0001f6a2", "\u6e2f \u753a port \U0001f6a2"),
    ],
)
def test_tokens(text, tokens):
    assert [text[start:end] for start, end in token_offsets(text, "words-1")] == tokens.split(" ")


def test_an_answer_inside_a_token_takes_the_whole_token():
    assert round_trip("in the 1920s, too", 7, 11) == "1920s"
    assert round_trip("in (the) end", 2, 9) == "(the)"


def test_every_awkward_answer_is_an_exact_token_span(hard_inputs):
    examples = read_examples(hard_inputs / "awkward-text.json")
    assert len(examples) == 24
    for example in examples:
        assert round_trip(example.passage, *example.span) == example.answers[0], example.id


ANY_TEXT = st.text(st.characters() | st.sampled_from("aS1., '\u0301\u200b\xa0\ud800"), max_size=40)


@settings(max_examples=400)
@given(ANY_TEXT, st.integers(0, 2**31))
def test_any_text_gives_ordered_tokens_and_answers_that_are_slices(text, seed):
    offsets = offsets_of(text)
    assert is_blank(text) == (len(offsets) == 0)
    edges = [0, *offsets.ravel().tolist(), len(text)]
    assert edges == sorted(edges)
    for index, (start, end) in enumerate(itertools.pairwise(edges)):
        assert is_blank(text[start:end]) == (index % 2 == 0), "only blanks lie between tokens"
    for index, (start, end) in enumerate(offsets):
        assert covering(offsets, start, end) == (index, index)
    if len(offsets):
        logits = np.random.default_rng(seed).normal(size=(2, len(offsets)))
        for answer in Reading(text, offsets, *logits).best_spans(5, 3):
            assert answer.text == text[answer.start : answer.end] != ""


def test_lookup_prefers_the_exact_form_and_then_folds():
    vocabulary = Vocabulary(["us", "US", "Bergen", "caf\xe9", "'s"])
    forms = ["us", "US", "Us", "bergen", "Cafe\u0301", "\u2019s"]
    assert list(map(vocabulary.row, forms)) == [2, 3, 2, 4, 5, 6]
    assert list(map(vocabulary.row, ["", "<pad>", "<unk>"])) == [PADDING, UNKNOWN, UNKNOWN]


def test_spellings_have_one_width_whatever_the_words():
    ids = spellings(["", "Ae\u0301\u6e2f", "x" * 30])
    assert ids.tolist() == [[0] * 16, [65, 0xE9, 255] + [0] * 13, [120] * 16]


def test_the_second_tokenizer_keeps_numbers_whole_and_splits_ranges():
    text = "v2.10 costs USD1,250.75 at -5 or (-.5), $.50 in 1914-18 the end.5 B2B"
    found = [text[start:end] for start, end in token_offsets(text, "words-2")]
    expected = "v2.10 costs USD1,250.75 at -5 or ( -.5 ) , $ .50 in 1914 - 18 the end . 5 B2B"
    assert found == expected.split()


ENDINGS = "s ies sses eed ed ing y ational bli logi ness ion tion ement ll e at ive ful yy".split()


@given(st.text("aeyblstwz1\xe9", max_size=7), st.lists(st.sampled_from(ENDINGS), max_size=3))
@settings(max_examples=500)
def test_stems_are_those_of_nltk(root, endings):
    word = root + "".join(endings)
    assert stem(word) == PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS).stem(word)
